import type { WaitTerms } from '../core/events';
import { digest, newId } from '../core/ids';
import type { Owner, StateWrite, Store } from '../log/store';
import { isRecord } from '../schema/parse';
import type { AiCallOptions, AiMessage } from './types';

const LIFETIME_MS = 7 * 86_400_000;

interface Part {
  readonly type: string;
  readonly approvalId?: string;
  readonly toolCallId?: string;
  readonly approved?: boolean;
}

/**
 * Whether the user has just approved this call, by the AI SDK's approval parts. This has to be checked, because another
 * framework, or the `toolApproval` option of version 7, can call `execute` without having asked.
 */
export function isApprovedByUser({ toolCallId, messages = [] }: AiCallOptions): boolean {
  // Providers reuse call ids, so only the newest request counts, and only until its call has a result.
  const request = messages
    .flatMap(partsOf)
    .findLast((part) => part.type !== 'tool-approval-response' && part.toolCallId === toolCallId);
  if (request?.type !== 'tool-approval-request') return false;
  return partsOf(messages.at(-1)).some(
    ({ approvalId, approved }) => approved === true && approvalId === request.approvalId,
  );
}

function partsOf(message: AiMessage | undefined): Part[] {
  return Array.isArray(message?.content) ? (message.content as Part[]) : [];
}

/**
 * The AI SDK's approval request has no place for a rule's details or deadline. So a digest of the details waits in the
 * store with the deadline, and the approval lapses if the details change or the deadline passes, as it would in a run.
 */
export class StoredTerms {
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

  /** Call this when the user is asked. It also deletes the rows that have expired. */
  async save(terms: WaitTerms): Promise<void> {
    if (!hasConditions(terms)) return;
    const { key, owner } = this;
    const rows = await this.store.readState([owner]);
    const value = JSON.stringify({ expiresAt: terms.expiresAt ?? Date.now() + LIFETIME_MS, details: digestOf(terms) });
    const expected = rows.find((row) => row.key === key)?.version;
    await this.store.commit({ state: [{ owner, key, value, version: newId(), expected }] });

    const expired = rows.filter((row) => row.key !== key && parse(row.value).expiresAt < Date.now());
    const state = expired.map((row): StateWrite => ({ ...row, value: undefined, expected: row.version }));
    if (state.length) await this.store.commit({ state });
  }

  /** Whether the user's approval is in time, and was asked for on the terms that the rule gives now. */
  async stillHold(terms: WaitTerms): Promise<boolean> {
    if (!hasConditions(terms)) return true;
    const row = (await this.store.readState([this.owner])).find(({ key }) => key === this.key);
    const asked = row && parse(row.value);
    return asked?.details === digestOf(terms) && asked.expiresAt >= Date.now();
  }
}

function hasConditions({ details, expiresAt }: WaitTerms): boolean {
  return details !== undefined || expiresAt !== undefined;
}

function digestOf({ details }: WaitTerms): string {
  return digest(JSON.stringify([details]));
}

const parse = (value: string): { expiresAt: number; details: string } => JSON.parse(value);

/** Apps store messages in databases that reorder the keys of JSON. */
function withSortedKeys(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withSortedKeys);
  return isRecord(value)
    ? Object.keys(value)
        .sort()
        .map((key) => [key, withSortedKeys(value[key])])
    : value;
}
