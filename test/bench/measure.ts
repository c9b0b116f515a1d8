/* What every measuring process shares. */

export function cpuMs() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

export const peakMB = () => process.resourceUsage().maxRSS / 1024;

/** Repeats `work` for this much CPU time, and gives the microseconds of one go. */
export async function spend(work: () => Promise<unknown>, ms: number) {
  const start = cpuMs();
  let count = 0;
  for (; !count || cpuMs() - start < ms; count++) {
    await work();
    await new Promise(setImmediate); // Timers and finalisers get their turn, as they would with real I/O.
  }
  return ((cpuMs() - start) * 1000) / count;
}

export async function heapBytes() {
  for (let pass = 0; pass < 3; pass++) {
    await new Promise(setImmediate);
    globalThis.gc!();
  }
  return process.memoryUsage().heapUsed;
}

/** Prints what `measure` gives as the process's last line, with its peak memory, and exits. */
export function report(measure: () => Promise<object>) {
  // A framework that tried to phone home would end the process rather than get an error to swallow.
  globalThis.fetch = () => process.exit(70);
  void measure().then((result) => {
    const line = JSON.stringify({ peakMB: peakMB(), ...result });
    process.stdout.write(`\n${line}\n`, () => process.exit());
  });
}
