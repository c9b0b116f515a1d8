import { existsSync, readFileSync, realpathSync } from 'node:fs';

/** Linux counts in ticks of this length. */
const TICK_MS = 10;

/** Where Linux says how long the calling thread has computed. Any thread of the process can read it. */
export function statFileOfThread(): string | undefined {
  return existsSync('/proc/thread-self/stat') ? realpathSync('/proc/thread-self/stat') : undefined;
}

/**
 * Starts to measure how long a thread computes, which leaves out its waits for a processor on a busy machine. Node 20
 * has no call for that, so without a `statFile` it takes the whole process's time, up to the time that has passed.
 */
export function cpuStopwatch(statFile: string | undefined): () => number {
  const [startedAt, cpuAtStart] = [performance.now(), cpuMs(statFile)];
  return () => Math.min(performance.now() - startedAt, cpuMs(statFile) - cpuAtStart);
}

function cpuMs(statFile: string | undefined): number {
  if (!statFile) {
    const { user, system } = process.cpuUsage();
    return (user + system) / 1000;
  }
  // After the thread's name, the 12th and 13th fields are its time in user mode and in the kernel. See proc_pid_stat(5).
  const fields = readFileSync(statFile, 'latin1').split(') ').at(-1)!.split(' ');
  return (Number(fields[11]) + Number(fields[12])) * TICK_MS;
}
