import { StateError } from '../core/errors';
import type { WaitTerms } from '../core/events';
import { digest, newId } from '../core/ids';
import type { Owner, StateEntry, StateWrite, Store } from '../log/store';
import { isRecord } from '../schema/parse';
import type { AiCallOptions, AiMessage } from './types';

const LIFETIME_MS = 7 * 86_400_000;

/** One time that the user was asked. A call has several only if the provider reuses call ids. */
interface Asking {
  readonly deadline: number;
  /** A request outlives its deadline, so that its late approval is not taken for that of a later request. */
  readonly keptUntil: number;
  /** A digest of the details that the rule gave. */
  readonly details: string;
}

type Status = 'valid' | 'lapsed' | 'used';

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
  private readonly owner: Owner;

  constructor(
    private readonly store: Store,
    private readonly key: string,
  ) {
    // The store reads all of an owner's rows at once, so the rows are spread over many owners.
    this.owner = `log:ai-sdk:requests:${this.key.slice(0, 2)}`;
  }

  /** Call this when the user is asked. */
  async saveRequest(terms: WaitTerms): Promise<void> {
    const deadline = terms.expiresAt ?? Date.now() + LIFETIME_MS;
    const request = { deadline, keptUntil: deadline + LIFETIME_MS, details: digestOf(terms) };
    for (;;) {
      const { open, version } = await this.readRequests();
      if (await this.commit(this.writeOf([...open, request], version))) return;
    }
  }

  /**
   * Uses an approval up, and says whether the call may run. If the same approval comes several times, at most one gets
   * `valid`.
   * @param approvalId Mastra's approvals have none.
   * @param terms What the rule gives now, if it still asks the user.
   */
  async use(approvalId: string | undefined, terms: WaitTerms | undefined): Promise<Status> {
    const holds = ({ deadline, details }: Asking): boolean => deadline >= Date.now() && details === digestOf(terms);
    // What became of an approval is kept for good, under an owner of its own.
    const owner = approvalId && (`log:ai-sdk:approval:${callKey([this.key, approvalId])}` as const);
    for (;;) {
      const [outcome] = owner ? await this.store.readState([owner]) : [];
      if (outcome) return JSON.parse(outcome.value) as Status;
      const { open, version } = await this.readRequests();
      // It is not known which request the approval answers, so all must hold.
      const isValid = open.length ? open.every(holds) : !terms;
      const writes = open.length ? [this.writeOf(afterAnswer(open, holds), version)] : [];
      const value = JSON.stringify(isValid ? 'used' : 'lapsed');
      if (owner) writes.push({ owner, key: 'outcome', value, version: newId(), expected: undefined });
      if (!writes.length || (await this.commit(...writes))) return isValid ? 'valid' : 'lapsed';
    }
  }

  /** Gives the call's unanswered requests. It also deletes the owner's rows that have none left. */
  private async readRequests(): Promise<{ open: Asking[]; version?: string }> {
    const rows = await this.store.readState([this.owner]);
    const expired = rows.filter((row) => !requestsIn(row).length);
    const state = expired.map((row): StateWrite => ({ ...row, value: undefined, expected: row.version }));
    if (state.length) await this.store.commit({ state });
    const row = rows.find((one) => one.key === this.key && !expired.includes(one));
    return { open: row ? requestsIn(row) : [], version: row?.version };
  }

  private writeOf(open: readonly Asking[], expected: string | undefined): StateWrite {
    const value = open.length ? JSON.stringify(open) : undefined;
    return { owner: this.owner, key: this.key, value, version: newId(), expected };
  }

  /** Gives false if a row has changed since it was read. */
  private async commit(...state: StateWrite[]): Promise<boolean> {
    const outcome = await this.store.commit({ state });
    if (typeof outcome !== 'string' || outcome === 'stale') return outcome !== 'stale';
    throw new StateError(`The store refused to save an approval: ${outcome}.`);
  }
}

/** The requests that stay open once one of them, which could be any, has been answered. */
function afterAnswer(open: readonly Asking[], holds: (request: Asking) => boolean): Asking[] {
  const lapsed = open.find((request) => !holds(request));
  const [longest] = open.filter(holds).sort((a, b) => b.deadline - a.deadline);
  const others = open.filter((request) => request !== lapsed && request !== longest);
  // Keeping the one that holds lets the next approval succeed. Keeping it only as long as the other ends the doubt.
  return lapsed && longest ? [...others, { ...longest, keptUntil: lapsed.keptUntil }] : others;
}

function requestsIn({ value }: StateEntry): Asking[] {
  return (JSON.parse(value) as Asking[]).filter(({ keptUntil }) => keptUntil >= Date.now());
}

function digestOf(terms: WaitTerms | undefined): string {
  return digest(JSON.stringify([terms?.details]));
}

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
