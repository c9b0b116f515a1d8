import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { cpuStopwatch } from './cpu-time';
import { type Reply, type Delivery, type Ready, LIMITS, type Command, type Report, type Start } from './protocol';
import { workerEntry } from './worker-entry';

/** Some built-ins, such as a long `indexOf`, never call the interrupt handler. Only ending the thread stops them. */
const GRACE_MS = 1_000;
const WATCH_EVERY_MS = 250;

interface SandboxThread extends Ready {
  readonly worker: Worker;
  /** How many scripts it has that are not done. */
  scripts: number;
  heldBytes: number;
}

let current: SandboxThread | undefined;
/** Steps run one at a time, so that a hang can be attributed to one script. */
let queue: Promise<unknown> = Promise.resolve();
let count = 0;

function enqueue<T>(work: () => Promise<T>): Promise<T> {
  const result = queue.then(work);
  queue = result.catch(() => {});
  return result;
}

async function startThread(): Promise<SandboxThread> {
  const { entry, ...source } = workerEntry();
  const worker = new Worker(entry, { ...source, env: {}, execArgv: [], resourceLimits: { stackSizeMb: 16 } });
  const [ready] = (await once(worker, 'message')) as [Ready];
  // `exchange` handles errors during a step. This listener keeps any other from crashing the process.
  worker.on('error', () => {});
  // A thread that has ended while idle would never answer the next step.
  worker.on('exit', () => {
    if (current?.worker === worker) current = undefined;
  });
  return { ...ready, worker, scripts: 0, heldBytes: 0 };
}

/** Frees all of the thread's memory at once. Its scripts run again from their logs, on the next thread. */
async function endThread({ worker }: SandboxThread): Promise<void> {
  current = undefined;
  await worker.terminate();
}

/** One script in the sandbox. All scripts of a process share one thread, which never keeps it alive when idle. */
export class SandboxedScript {
  private readonly id = ++count;
  private thread?: SandboxThread;

  constructor(private readonly start: Start) {}

  /** Gives `undefined` if the script's thread has been ended since its last step, so that it has to be run again. */
  step(deliveries: readonly Delivery[]): Promise<Report | undefined> {
    return enqueue(() => this.exchange(deliveries));
  }

  dispose(): void {
    void enqueue(async () => {
      const { thread } = this;
      if (!thread || thread !== current) return;
      thread.worker.postMessage({ id: this.id } satisfies Command);
      // An idle thread collects no garbage.
      if (--thread.scripts === 0 && thread.heldBytes > LIMITS.threadMemoryBytes / 2) await endThread(thread);
    });
  }

  private async exchange(deliveries: readonly Delivery[]): Promise<Report | undefined> {
    if (this.thread && this.thread !== current) return undefined;
    const start = this.thread ? undefined : this.start;
    const thread = (current ??= await startThread());
    this.thread = thread;
    if (start) thread.scripts++;
    const { worker } = thread;
    const hung = new AbortController();
    const watch = setInterval(watchdog(thread, this.start.ms + GRACE_MS, hung), WATCH_EVERY_MS);
    try {
      worker.postMessage({ id: this.id, start, deliveries } satisfies Command);
      const [{ report, heldBytes }] = (await once(worker, 'message', hung)) as [Reply];
      thread.heldBytes = heldBytes;
      if (heldBytes > LIMITS.threadMemoryBytes) await endThread(thread);
      return checked(report);
    } catch {
      // Ending a thread that is inside a built-in can take a while.
      void endThread(thread);
      return { calls: [], end: { error: `InternalError: ${hung.signal.aborted ? 'interrupted' : 'out of memory'}` } };
    } finally {
      clearInterval(watch);
      worker.unref();
    }
  }
}

/** A function to call regularly, which aborts once the thread has computed for `ms` since the first call. */
function watchdog({ statFile }: SandboxThread, ms: number, hung: AbortController): () => void {
  let computed: (() => number) | undefined;
  return () => {
    try {
      computed ??= cpuStopwatch(statFile);
      // An answer that has arrived already is read first.
      if (computed() > ms) setImmediate(() => hung.abort());
    } catch {
      // The thread has ended, and its file with it. Its error event says so.
    }
  };
}

/** Parses and validates a report. It is written inside the sandbox, so it is untrusted. */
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
    // Invalid JSON is treated like a report of the wrong shape.
  }
  return { calls: [], end: { error: 'Error: the script changed a built-in that its calls depend on.' } };
}
