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
    if (!hasConditions(terms)) return;
    const expected = (await this.readRows()).find(({ key }) => key === this.key)?.version;
    await this.write(this.key, { expiresAt: terms.expiresAt, details: digestOf(terms) }, expected);
  }

  /** An approval has `lapsed` if it is late, or if the rule now gives other details than when the user was asked. */
  async statusOf(approvalId: string, terms: WaitTerms): Promise<'valid' | 'lapsed' | 'used'> {
    const rows = await this.readRows();
    if (rows.some(({ key }) => key === this.usedKeyOf(approvalId))) return 'used';
    return !hasConditions(terms) || this.termsIn(rows)?.details === digestOf(terms) ? 'valid' : 'lapsed';
  }

  /** Uses the approval up. Of several requests that hold the same one, only one gets true. */
  async use(approvalId: string): Promise<boolean> {
    const deadline = this.termsIn(await this.readRows())?.expiresAt ?? 0;
    const expiresAt = Math.max(deadline, Date.now() + LIFETIME_MS);
    return this.write(this.usedKeyOf(approvalId), { expiresAt }, undefined);
  }

  private usedKeyOf(approvalId: string): string {
    return `${this.key} ${digest(approvalId)}`;
  }

  /** What was saved when the user was asked. */
  private termsIn(rows: readonly StateEntry[]): Row | undefined {
    const row = rows.find(({ key }) => key === this.key);
    return row && parse(row.value);
  }

  /** Gives the owner's rows that have not expired, and deletes the others. */
  private async readRows(): Promise<StateEntry[]> {
    const rows = await this.store.readState([this.owner]);
    const expired = new Set(rows.filter(({ value }) => parse(value).expiresAt < Date.now()));
    const state = [...expired].map((row): StateWrite => ({ ...row, value: undefined, expected: row.version }));
    if (state.length) await this.store.commit({ state });
    return rows.filter((row) => !expired.has(row));
  }

  /** Gives false if the row's version is not the expected one. */
  private async write(
    key: string,
    { expiresAt, details }: Partial<Row>,
    expected: string | undefined,
  ): Promise<boolean> {
    const value = JSON.stringify({ expiresAt: expiresAt ?? Date.now() + LIFETIME_MS, details });
    const state = [{ owner: this.owner, key, value, version: newId(), expected }];
    return typeof (await this.store.commit({ state })) !== 'string';
  }
}

function hasConditions({ details, expiresAt }: WaitTerms): boolean {
  return details !== undefined || expiresAt !== undefined;
}

function digestOf({ details }: WaitTerms): string {
  return digest(JSON.stringify([details]));
}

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
