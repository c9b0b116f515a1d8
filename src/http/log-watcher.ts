import type { LogView, Watch } from '../log/poller';
import { unblockerOf } from '../run/line/advance';
import type { Chat } from './chat';

/** Tells an open page of each poll of one log. All the logs that a process watches share one query. */
export class LogWatcher {
  /** Changes whenever the log or its line does. Absent until the first poll. */
  version?: string;
  epoch?: string;
  error?: unknown;
  private readonly watch: Watch;
  private isOpen = true;

  constructor(
    private readonly chat: Chat,
    private readonly logId: string,
    private readonly onPoll: () => void,
  ) {
    this.watch = chat.services.poller.watch({ tenantId: chat.services.tenant?.id, logId });
    void this.poll();
  }

  close(): void {
    this.isOpen = false;
    this.watch.close();
  }

  private async poll(): Promise<void> {
    // With no worker, it is the page that starts a call's outcome or a reminder, and continues what a deploy has left.
    const help = unblockerOf(this.chat.services, this.logId, this.chat.continuer());
    try {
      while (this.isOpen) {
        const view = await this.watch.next();
        if (view && this.isOpen) help(view);
        this.watch.isIdle = !view?.line.some(({ status, isEarly }) => status !== 'paused' && !isEarly);
        this.version = versionOf(view);
        this.epoch = view?.epoch;
        this.onPoll();
      }
    } catch (error) {
      this.error = error;
      this.onPoll();
    }
  }
}

function versionOf(view: LogView | undefined): string {
  return JSON.stringify([view?.epoch, view?.seq, view?.holder, view?.line.map(({ runId, status }) => [runId, status])]);
}
