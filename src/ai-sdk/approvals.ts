import { StateError } from '../core/errors';
import type { WaitTerms } from '../core/events';
import { digest, newId } from '../core/ids';
import type { Owner, StateEntry, StateWrite, Store } from '../log/store';
import { isRecord } from '../schema/parse';
import type { AiCallOptions, AiMessage } from './types';

const LIFETIME_MS = 7 * 86_400_000;

/** One time that the user was asked. */
interface Asking {
  readonly deadline: number;
  /** A request outlives its deadline, so that its late approval is not taken for that of a later request. */
  readonly keptUntil: number;
  /** A digest of the details that the rule gave. */
  readonly details: string;
  /** How many earlier calls in the conversation had the same id. */
  readonly reuses: number;
}

type Status = 'valid' | 'lapsed' | 'used';

interface Row {
  /** When the row may be deleted. */
  readonly expiresAt: number;
  /** The requests that no approval has answered. There are several only if the provider reuses call ids. */
  readonly open: readonly Asking[];
  /** What became of each approval that has an id, by the digest of that id. */
  readonly answered: Readonly<Record<string, 'used' | 'lapsed'>>;
}

const EMPTY: Row = { expiresAt: 0, open: [], answered: {} };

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

/** How many earlier calls in the messages had this call's id. */
export function reusesOfId({ toolCallId, messages = [] }: AiCallOptions): number {
  return messages.flatMap(partsOf).filter((part) => part.type === 'tool-result' && part.toolCallId === toolCallId)
    .length;
}

function partsOf(message: AiMessage | undefined): Part[] {
  return Array.isArray(message?.content) ? (message.content as Part[]) : [];
}

/**
 * What the store knows of one call's approval. The AI SDK's messages have no place for a rule's details or deadline, and
 * do not say whether an approval has been used. The rows hold only digests and times.
 */
export class StoredApproval {
  private readonly owner: Owner;

  constructor(
    private readonly store: Store,
    private readonly key: string,
    private readonly reuses: number,
  ) {
    // The store reads all of an owner's rows at once, so the rows are spread over many owners.
    this.owner = `log:ai-sdk:approvals:${this.key.slice(0, 2)}`;
  }

  /** Call this when the user is asked. */
  async saveRequest(terms: WaitTerms): Promise<void> {
    const deadline = terms.expiresAt ?? Date.now() + LIFETIME_MS;
    const request = { deadline, keptUntil: deadline + LIFETIME_MS, details: digestOf(terms), reuses: this.reuses };
    await this.update((row) => ({
      ...row,
      expiresAt: Math.max(row.expiresAt, request.keptUntil),
      open: [...row.open, request],
    }));
  }

  /**
   * Uses an approval up, and says whether the call may run. If the same approval comes several times, at most one gets
   * `valid`.
   * @param approvalId Mastra's approvals have none.
   * @param terms What the rule gives now, if it still asks the user.
   * @param needsRequest Whether an approval with no saved request is refused.
   */
  async use(approvalId: string | undefined, terms: WaitTerms | undefined, needsRequest: boolean): Promise<Status> {
    const id = approvalId === undefined ? undefined : digest(approvalId);
    const holds = ({ deadline, details }: Asking): boolean => deadline >= Date.now() && details === digestOf(terms);
    const isValid = (row: Row): boolean => (row.open.length ? this.candidatesIn(row).every(holds) : !needsRequest);
    const before = await this.update((row) => {
      if (id ? row.answered[id] : !row.open.length) return undefined;
      const candidates = this.candidatesIn(row);
      const [lapsed, valid] = [candidates.find((request) => !holds(request)), candidates.findLast(holds)];
      const open = row.open.filter((request) => request !== lapsed && request !== valid);
      // It is not known which of the two is still unanswered. Keeping the valid one lets the next approval succeed, and
      // keeping it only as long as the other ends the doubt.
      if (lapsed && valid) open.push({ ...valid, keptUntil: lapsed.keptUntil });
      const answered = { ...row.answered, ...(id && { [id]: isValid(row) ? 'used' : 'lapsed' }) } as Row['answered'];
      return { expiresAt: Math.max(row.expiresAt, Date.now() + LIFETIME_MS), open, answered };
    });
    return (id && before.answered[id]) || (isValid(before) ? 'valid' : 'lapsed');
  }

  /** The requests that an approval may answer. If the app has trimmed its messages since, `reuses` does not tell them apart. */
  private candidatesIn({ open }: Row): readonly Asking[] {
    const matching = open.filter(({ reuses }) => reuses === this.reuses);
    return matching.length ? matching : open;
  }

  /** Changes the row, unless `change` gives nothing. Gives the row as it was. */
  private async update(change: (row: Row) => Row | undefined): Promise<Row> {
    const { store, owner, key } = this;
    for (;;) {
      const entry = (await this.readRows()).find((one) => one.key === key);
      const stored = entry ? parse(entry.value) : EMPTY;
      const before = { ...stored, open: stored.open.filter(({ keptUntil }) => keptUntil >= Date.now()) };
      const after = change(before);
      if (!after) return before;
      const write = { owner, key, value: JSON.stringify(after), version: newId(), expected: entry?.version };
      const outcome = await store.commit({ state: [write] });
      if (typeof outcome !== 'string') return before;
      if (outcome !== 'stale') throw new StateError(`The store refused to save an approval: ${outcome}.`);
    }
  }

  /** Gives the owner's rows that have not expired, and deletes the others. */
  private async readRows(): Promise<StateEntry[]> {
    const rows = await this.store.readState([this.owner]);
    const expired = new Set(rows.filter(({ value }) => parse(value).expiresAt < Date.now()));
    const state = [...expired].map((row): StateWrite => ({ ...row, value: undefined, expected: row.version }));
    if (state.length) await this.store.commit({ state });
    return rows.filter((row) => !expired.has(row));
  }
}

function digestOf(terms: WaitTerms | undefined): string {
  return digest(JSON.stringify([terms?.details]));
}

const parse = (value: string): Row => JSON.parse(value);

/** @param parts Whatever tells a call from others. */
export function callKey(parts: readonly unknown[]): string {
  return digest(JSON.stringify(withSortedKeys(parts)));
}

/** Apps store messages in databases that reorder the keys of JSON. */
function withSortedKeys(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withSortedKeys);
  return isRecord(value)
    ? Object.keys(value)
        .sort()
        .map((key) => [key, withSortedKeys(value[key])])
    : value;
}
