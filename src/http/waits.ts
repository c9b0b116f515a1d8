import type { Approval, OpenQuestion } from '../core/events';

/** `others`: an approval or a question that is not this user's. */
type Kind = 'approval' | 'question' | 'others';

/** The approvals and questions of one answer that are still open. */
export class Waits {
  private open: { readonly wait: OpenQuestion; readonly kind: Kind }[] = [];

  get approvals(): Approval[] {
    return this.open.flatMap(({ wait, kind }) => (kind === 'approval' ? wait : []));
  }

  get questions(): OpenQuestion[] {
    return this.open.flatMap(({ wait, kind }) => (kind === 'question' ? wait : []));
  }

  add(wait: OpenQuestion, kind: Kind): void {
    this.delete(wait.callId);
    this.open.push({ wait, kind });
  }

  delete(callId: string): void {
    this.keepOnly((wait) => wait.callId !== callId);
  }

  keepOnly(test: (wait: Approval) => boolean): void {
    this.open = this.open.filter(({ wait }) => test(wait));
  }

  /** Removes and gives those whose deadline has passed. The log says so only once a worker has noticed. */
  takeExpired(): Approval[] {
    const now = Date.now();
    const expired = this.open.map(({ wait }) => wait).filter(({ expiresAt = Infinity }) => expiresAt <= now);
    this.keepOnly((wait) => !expired.includes(wait));
    return expired;
  }
}
