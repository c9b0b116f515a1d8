import type { WaitTerms } from '../core/events';
import { digest, newId } from '../core/ids';
import type { Owner, StateEntry, StateWrite, Store } from '../log/store';
import { isRecord } from '../schema/parse';
import type { AiCallOptions, AiMessage } from './types';

const LIFETIME_MS = 7 * 86_400_000;

interface Row {
  readonly expiresAt: number;
  /** A digest of the details that the rule gave. */
  readonly details?: string;
  readonly lapsed?: true;
}

interface Part {
  readonly type: string;
  readonly approvalId?: string;
  readonly toolCallId?: string;
  readonly approved?: boolean;
}

/**
 * The id of the approval that the user has just given for this call, if there is one. This has to be checked, because another
 * framework, or the `toolApproval` option of version 7, can call `execute` without having asked.
 */
export function userApprovalOf({ toolCallId, messages = [] }: AiCallOptions): string | undefined {
  // Providers reuse call ids, so only the newest request counts, and only until its call has a result.
  const request = messages
    .flatMap(partsOf)
    .findLast((part) => part.type !== 'tool-approval-response' && part.toolCallId === toolCallId);
  if (request?.type !== 'tool-approval-request') return undefined;
  const responses = partsOf(messages.at(-1));
  return responses.find(({ approvalId, approved }) => approved === true && approvalId === request.approvalId)
    ?.approvalId;
}

function partsOf(message: AiMessage | undefined): Part[] {
  return Array.isArray(message?.content) ? (message.content as Part[]) : [];
}

/**
 * What the store knows of one call's approval. The AI SDK's messages have no place for a rule's details or deadline, and
 * do not say whether an approval has been used. The rows hold only digests and times.
 */
export class StoredApproval {
  private readonly key: string;
  private readonly owner: Owner;

  /** @param call Whatever tells this call from all others. */
  constructor(
    private readonly store: Store,
    call: readonly unknown[],
  ) {
    this.key = digest(JSON.stringify(withSortedKeys(call)));
    // The store reads all of an owner's rows at once, so the rows are spread over many owners.
    this.owner = `log:ai-sdk:approvals:${this.key.slice(0, 2)}`;
  }

  /** Call this when the user is asked. */
  async saveTerms(terms: WaitTerms): Promise<void> {
    const earlier = this.termsIn(await this.readRows());
    // Some providers reuse call ids. If two such calls wait with different details, it is not known which one an
    // approval is for, so the row is left with no details to match.
    const isAmbiguous = earlier && !hasDetails(earlier, terms);
    const details = isAmbiguous ? undefined : digestOf(terms);
    await this.write(this.key, { expiresAt: terms.expiresAt, details }, earlier?.version);
  }

  /** An approval has `lapsed` if it is late, or if the rule now gives other details than when the user was asked. */
  async statusOf(approvalId: string, terms: WaitTerms): Promise<'valid' | 'lapsed' | 'used'> {
    const rows = await this.readRows();
    const used = rows.find(({ key }) => key === this.usedKeyOf(approvalId));
    if (used) return parse(used.value).lapsed ? 'lapsed' : 'used';
    return !hasConditions(terms) || hasDetails(this.termsIn(rows), terms) ? 'valid' : 'lapsed';
  }

  /**
   * Uses the approval up. Of several requests that hold the same one, only one gets true.
   * @param lapsed The call did not run. The approval must still not be used for a later call with the same id.
   */
  async use(approvalId: string, lapsed?: true): Promise<boolean> {
    const saved = this.termsIn(await this.readRows());
    const expiresAt = Math.max(saved ? parse(saved.value).expiresAt : 0, Date.now() + LIFETIME_MS);
    const isFirst = await this.write(this.usedKeyOf(approvalId), { expiresAt, lapsed }, undefined);
    if (isFirst && saved) await this.commit([deletionOf(saved)]);
    return isFirst;
  }

  /**
   * Uses up an approval that has no id, as Mastra's have none, by deleting its terms. Gives false if there are none, if
   * their details are not those that the rule gives now, or if another request has taken them first.
   */
  async takeTerms(now: WaitTerms): Promise<boolean> {
    const saved = this.termsIn(await this.readRows());
    return saved !== undefined && (await this.commit([deletionOf(saved)])) && hasDetails(saved, now);
  }

  private usedKeyOf(approvalId: string): string {
    return `${this.key} ${digest(approvalId)}`;
  }

  /** The row that was saved when the user was asked. */
  private termsIn(rows: readonly StateEntry[]): StateEntry | undefined {
    return rows.find(({ key }) => key === this.key);
  }

  /** Gives the owner's rows that have not expired, and deletes the others. */
  private async readRows(): Promise<StateEntry[]> {
    const rows = await this.store.readState([this.owner]);
    const expired = new Set(rows.filter(({ value }) => parse(value).expiresAt < Date.now()));
    if (expired.size) await this.commit([...expired].map(deletionOf));
    return rows.filter((row) => !expired.has(row));
  }

  private write(key: string, row: Partial<Row>, expected: string | undefined): Promise<boolean> {
    const value = JSON.stringify({ ...row, expiresAt: row.expiresAt ?? Date.now() + LIFETIME_MS });
    return this.commit([{ owner: this.owner, key, value, version: newId(), expected }]);
  }

  /** Gives false if a row's version is not the expected one. */
  private async commit(state: StateWrite[]): Promise<boolean> {
    return typeof (await this.store.commit({ state })) !== 'string';
  }
}

function hasDetails(saved: StateEntry | undefined, terms: WaitTerms): boolean {
  return saved !== undefined && parse(saved.value).details === digestOf(terms);
}

export function hasConditions({ details, expiresAt }: WaitTerms): boolean {
  return details !== undefined || expiresAt !== undefined;
}

function digestOf({ details }: WaitTerms): string {
  return digest(JSON.stringify([details]));
}

const deletionOf = (row: StateEntry): StateWrite => ({ ...row, value: undefined, expected: row.version });

const parse = (value: string): Row => JSON.parse(value);

/** Apps store messages in databases that reorder the keys of JSON. */
function withSortedKeys(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withSortedKeys);
  return isRecord(value)
    ? Object.keys(value)
        .sort()
        .map((key) => [key, withSortedKeys(value[key])])
    : value;
}
