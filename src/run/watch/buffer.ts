/** Events on their way from a run, which never waits, to those who read them. */
export class EventBuffer<Event> {
  events: Event[] = [];
  #isClosed = false;
  private waiting: (() => void)[] = [];

  get isClosed(): boolean {
    return this.#isClosed;
  }

  push(event: Event): void {
    this.events.push(event);
    this.wake();
  }

  close(): void {
    this.#isClosed = true;
    this.wake();
  }

  /** Calls `resume` once, after the next `push` or `close`. */
  onChange(resume: () => void): void {
    this.waiting.push(resume);
  }

  /** For a sole reader: removes and gives all that is there, waiting if need be. Gives nothing once it is closed and empty. */
  async take(): Promise<Event[]> {
    if (!this.#isClosed && !this.events.length) await new Promise<void>((resolve) => this.onChange(resolve));
    const { events } = this;
    this.events = [];
    return events;
  }

  private wake(): void {
    const { waiting } = this;
    if (!waiting.length) return;
    this.waiting = [];
    for (const resume of waiting) resume();
  }
}
