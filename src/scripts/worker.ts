import { parentPort } from 'node:worker_threads';
import type { JSValueHandle, QuickJS } from 'quickjs-wasi' with { 'resolution-mode': 'import' };
import { say } from '../core/prompts';
import { compile } from './compile';
import { cpuStopwatch, statFileOfThread } from './cpu-time';
import { PRELUDE } from './prelude';
import { type Reply, type Delivery, type Ready, LIMITS, type Command, type Report, type Start } from './protocol';
import { readWasm } from './wasm';

/* The sandbox's worker thread. Each script gets its own QuickJS instance in WebAssembly, with no access to the host. */

const STACK_BYTES = 256 * 1024;
const statFile = statFileOfThread();

/** WebAssembly's memory never shrinks, and is freed only when it is collected. */
let heldBytes = 0;
const collected = new FinalizationRegistry<number>((bytes) => (heldBytes -= bytes));

interface Engine {
  readonly create: typeof QuickJS.create;
  readonly wasm: object;
}

class ScriptVm {
  private vm?: QuickJS;
  private driver?: JSValueHandle;
  private readonly unhandled: string[] = [];
  private now = 0;
  private msLeft = 0;
  /** How long the step under way has computed. */
  private computed = (): number => 0;
  /** The limit cannot be reached before this time, which is cheaper to read. */
  private notBefore = Infinity;
  private bytes = 0;

  async step(engine: Engine, start: Start | undefined, deliveries: readonly Delivery[]): Promise<string> {
    try {
      if (start) await this.create(engine, start);
      this.computed = cpuStopwatch(statFile);
      this.notBefore = performance.now() + this.msLeft;
      if (start) this.invoke('run', this.vm!.evalCode(compile(start.code), 'script'));
      for (const { index, kind, text, at } of deliveries) {
        this.now = at;
        const args = [this.vm!.newNumber(index), this.vm!.newString(kind), this.vm!.newString(text)];
        if (this.invoke('deliver', ...args) === 'unasked') throw new Error(say.scriptDiffers);
      }
      const report = this.invoke('report', this.vm!.newString(this.unhandled[0] ?? ''));
      if (this.isOutOfTime()) throw new Error('interrupted');
      this.msLeft -= this.computed();
      return report;
    } catch (thrown) {
      const { name, message, stack, loc } = thrown as Error & { loc?: { line: number } };
      const place = loc ? `script:${loc.line}` : /\bscript:\d+/.exec(stack ?? '')?.[0];
      const what = this.isOutOfTime()
        ? 'InternalError: interrupted'
        : `${name}: ${message.replace(/ \(\d+:\d+\)$/, '')}`;
      return JSON.stringify({ calls: [], end: { error: place ? `${what}\n    at ${place}` : what } } satisfies Report);
    } finally {
      this.countMemory();
    }
  }

  private isOutOfTime(): boolean {
    if (performance.now() < this.notBefore) return false;
    const msLeft = this.msLeft - this.computed();
    this.notBefore = performance.now() + msLeft;
    return msLeft <= 0;
  }

  private countMemory(): void {
    const growth = (this.vm?.getLinearMemorySize() ?? 0) - this.bytes;
    if (!growth) return;
    this.bytes += growth;
    heldBytes += growth;
    collected.register(this.vm!, growth);
  }

  dispose(): void {
    this.vm?.dispose();
  }

  private async create({ create, wasm }: Engine, { toolNames, at, seed = '', ms }: Start): Promise<void> {
    this.now = at;
    this.msLeft = ms;
    const vm = (this.vm = await create({
      wasm,
      memoryLimit: LIMITS.memoryBytes,
      maxStackSize: STACK_BYTES,
      timezoneOffset: 0,
      onUnhandledRejection: (_: JSValueHandle, reason: JSValueHandle, isHandled: boolean) => {
        const text = reason.isError
          ? `${reason.toString()}\n${reason.getProp('stack').toString()}`
          : 'A promise was rejected.';
        if (isHandled) this.unhandled.splice(this.unhandled.indexOf(text), 1);
        else this.unhandled.push(text);
      },
      interruptHandler: () => this.isOutOfTime(),
      wasi: (memory: { buffer: ArrayBuffer }) => ({
        clock_time_get: (_clock: number, _precision: bigint, pointer: number) => {
          new DataView(memory.buffer).setBigUint64(pointer, BigInt(this.now) * 1_000_000n, true);
          return 0;
        },
      }),
    }));
    this.driver = vm.callFunction(
      vm.evalCode(PRELUDE, 'prelude'),
      vm.undefined,
      vm.newString(JSON.stringify(toolNames)),
      vm.newString(seed),
    );
  }

  /** Calls the prelude, and then runs the script until it has nothing left to do. */
  private invoke(name: string, ...args: JSValueHandle[]): string {
    const vm = this.vm!;
    const result = this.driver!.getProp(name).consume((method) => vm.callFunction(method, vm.undefined, ...args));
    for (const handle of args) handle.dispose();
    vm.executePendingJobs();
    return result.consume((handle) => handle.toString());
  }
}

async function serve(port: NonNullable<typeof parentPort>): Promise<void> {
  const { QuickJS } = await import('quickjs-wasi');
  const { WebAssembly } = globalThis as unknown as { WebAssembly: { compile(bytes: Buffer): Promise<object> } };
  const wasm = await WebAssembly.compile(readWasm());
  const engine = { create: QuickJS.create.bind(QuickJS), wasm };
  const scriptVms = new Map<number, ScriptVm>();
  port.on('message', async ({ id, start, deliveries }: Command) => {
    if (start) scriptVms.set(id, new ScriptVm());
    if (deliveries) {
      const report = await scriptVms.get(id)!.step(engine, start, deliveries);
      return port.postMessage({ report, heldBytes } satisfies Reply);
    }
    scriptVms.get(id)?.dispose();
    scriptVms.delete(id);
  });
  port.postMessage({ statFile } satisfies Ready);
}

void serve(parentPort!);
