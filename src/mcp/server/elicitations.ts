import type { ElicitRequestFormParams, InputRequiredResult, ServerContext } from '@modelcontextprotocol/server';
import { digest, newId } from '../../core/ids';
import type { Store } from '../../log/store';
import { MemoryStore } from '../../store/memory';
import { serverSdk } from '../sdk';

const LIFETIME_MS = 600_000;
const MAX_OPEN = 10_000;
const SWEEP_EVERY = 100;
const owner = 'log:mcp:elicitations';

export type Form = ElicitRequestFormParams['requestedSchema'];

/** The call that a form asks about. */
export interface Subject {
  readonly kind: 'approval' | 'question';
  readonly tenantId: string | undefined;
  readonly userId: string | undefined;
  readonly toolName: string;
  readonly arguments: string;
}

/**
 * The forms that a server has asked its clients to show. A client answers by sending the call again with the form's id.
 * An answer counts once, and only for the call that was shown. Each form is a row whose version is a digest of that call,
 * so deleting the row on condition of that version both checks the answer and uses it up.
 */
export class Elicitations {
  private readonly store: Store;
  private asked = 0;

  /** @param store Forms are kept in it if replicas share it, since any of them may get the answer. Otherwise in memory. */
  constructor(store: Store) {
    this.store = store.shared ? store : new MemoryStore();
  }

  async ask(
    subject: Subject,
    message: string,
    requestedSchema: Form,
    expiresAt = Infinity,
  ): Promise<InputRequiredResult> {
    const { inputRequired } = serverSdk();
    if (this.asked++ % SWEEP_EVERY === 0) await this.sweep();
    const key = `${Math.min(expiresAt, Date.now() + LIFETIME_MS)}:${newId()}`;
    const version = digest(JSON.stringify(subject));
    await this.store.commit({ state: [{ owner, key, value: 'true', version, expected: undefined }] });
    const inputRequests = { [subject.kind]: inputRequired.elicit({ message, requestedSchema }) };
    return inputRequired({ inputRequests, requestState: key });
  }

  /** The form as it was filled in, `false` if it was declined, or `undefined` if no answer counts. */
  async take(subject: Subject, { mcpReq }: ServerContext): Promise<Record<string, unknown> | false | undefined> {
    const key = mcpReq.requestState<string>() ?? '';
    if (!mcpReq.inputResponses?.[subject.kind] || !/^\d{13}:[\w-]{36}$/.test(key) || hasExpired(key)) return undefined;
    const version = digest(JSON.stringify(subject));
    const outcome = await this.store.commit({ state: [{ owner, key, value: undefined, version, expected: version }] });
    const isRefused = typeof outcome === 'string';
    return isRefused ? undefined : (serverSdk().acceptedContent(mcpReq.inputResponses, subject.kind) ?? false);
  }

  /** Deletes expired and surplus forms. If another replica changes one meanwhile, this fails and the next sweep does it. */
  private async sweep(): Promise<void> {
    const newestFirst = (await this.store.readState([owner])).sort((a, b) => (a.key < b.key ? 1 : -1));
    const old = newestFirst.filter(({ key }, index) => index >= MAX_OPEN || hasExpired(key));
    const state = old.map((entry) => ({ ...entry, value: undefined, expected: entry.version }));
    if (state.length) await this.store.commit({ state });
  }
}

/** A key starts with its deadline. */
function hasExpired(key: string): boolean {
  return parseInt(key) < Date.now();
}
