import { once } from 'node:events';
import { join } from 'node:path';
import { Worker } from 'node:worker_threads';
import { type Delivery, LIMITS, type Order, type Report, type Start } from './protocol';

const WORKER = join(__dirname, '../../dist/scripts/worker.js');
/** Some built-ins, such as a long `indexOf`, never ask whether time is up. Only ending the thread stops those. */
const GRACE_MS = 1_000;

let thread: Promise<Worker> | undefined;
/** One step at a time, so that it is known whose step has hung. */
let line: Promise<unknown> = Promise.resolve();
let count = 0;

async function startThread(): Promise<Worker> {
  const worker = new Worker(WORKER, { env: {}, execArgv: [], resourceLimits: { stackSizeMb: 16 } });
  await once(worker, 'message');
  // A step that is under way hears of an error itself.
  return worker.on('error', () => {});
}

/** One script in the sandbox. All scripts of a process share one thread, which never keeps it alive when idle. */
export class Sandboxed {
  private readonly id = ++count;
  private home?: Promise<Worker>;

  constructor(private readonly start: Start) {}

  /** Gives `undefined` if the script was lost with its thread, through another's fault, and has to be replayed. */
  step(deliveries: readonly Delivery[]): Promise<Report | undefined> {
    const report = line.then(() => this.exchange(deliveries));
    line = report.catch(() => {});
    return report;
  }

  dispose(): void {
    void line.then(async () => (await this.home)?.postMessage({ id: this.id } satisfies Order)).catch(() => {});
  }

  private async exchange(deliveries: readonly Delivery[]): Promise<Report | undefined> {
    if (this.home && this.home !== thread) return undefined;
    const start = this.home ? undefined : this.start;
    const worker = await (this.home = thread ??= startThread()).catch((error: unknown) => {
      thread = undefined;
      throw error;
    });
    const patience = new AbortController();
    const timer = setTimeout(() => setImmediate(() => patience.abort()), this.start.ms + GRACE_MS);
    try {
      worker.postMessage({ id: this.id, start, deliveries } satisfies Order);
      const [text] = (await once(worker, 'message', patience)) as [string];
      return checked(text);
    } catch {
      thread = undefined;
      void worker.terminate();
      return {
        calls: [],
        end: { error: patience.signal.aborted ? 'InternalError: interrupted' : 'InternalError: out of memory' },
      };
    } finally {
      clearTimeout(timer);
      worker.unref();
    }
  }
}

/** The report is written inside the sandbox, so it is taken as data from outside. */
function checked(text: string): Report {
  const isText = (value: unknown): boolean => value === undefined || typeof value === 'string';
  try {
    const { calls, end, unhandled } = JSON.parse(text) as Report;
    const areCalls =
      calls.length <= LIMITS.calls &&
      calls.every(([name, json]) => typeof name === 'string' && typeof json === 'string');
    if (end?.json !== undefined) JSON.parse(end.json);
    if (areCalls && [end?.json, end?.error, end?.log, unhandled].every(isText)) return { calls, end, unhandled };
  } catch {
    // It gets the same answer as one of the wrong form.
  }
  return { calls: [], end: { error: 'Error: the script changed a built-in that its calls depend on.' } };
}
