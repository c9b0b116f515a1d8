import { readFileSync } from 'node:fs';
import { parentPort } from 'node:worker_threads';
import type { JSValueHandle, QuickJS } from 'quickjs-wasi' with { 'resolution-mode': 'import' };
import { transform } from 'sucrase';
import { PRELUDE } from './prelude';
import { type Delivery, LIMITS, type Order, type Report, type Start } from './protocol';

/* The sandbox's thread. Each script has a QuickJS of its own, in WebAssembly, which is given nothing of the host. */

const STACK_BYTES = 256 * 1024;

interface Engine {
  readonly create: typeof QuickJS.create;
  readonly wasm: object;
}

class Guest {
  private vm?: QuickJS;
  private driver?: JSValueHandle;
  private readonly unhandled: string[] = [];
  private now = 0;
  private msLeft = 0;
  private deadline = Infinity;

  async step(engine: Engine, start: Start | undefined, deliveries: readonly Delivery[]): Promise<string> {
    try {
      if (start) await this.create(engine, start);
      this.deadline = performance.now() + this.msLeft;
      if (start) this.invoke('run', this.vm!.evalCode(compile(start.code), 'script'));
      for (const { index, kind, text, at } of deliveries) {
        this.now = at;
        this.invoke('deliver', this.vm!.newNumber(index), this.vm!.newString(kind), this.vm!.newString(text));
      }
      const report = this.invoke('report', this.vm!.newString(this.unhandled[0] ?? ''));
      if ((this.msLeft = this.deadline - performance.now()) > 0) return report;
      throw new Error('interrupted');
    } catch (thrown) {
      const { name, message, stack, loc } = thrown as Error & { loc?: { line: number } };
      const place = loc ? `script:${loc.line}` : /\bscript:\d+/.exec(stack ?? '')?.[0];
      const what =
        performance.now() > this.deadline
          ? 'InternalError: interrupted'
          : `${name}: ${message.replace(/ \(\d+:\d+\)$/, '')}`;
      return JSON.stringify({ calls: [], end: { error: place ? `${what}\n    at ${place}` : what } } satisfies Report);
    }
  }

  dispose(): void {
    this.vm?.dispose();
  }

  private async create({ create, wasm }: Engine, { toolNames, at, ms }: Start): Promise<void> {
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
      interruptHandler: () => performance.now() > this.deadline,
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

/** The script as a function, without its types and on the same lines. */
function compile(code: string): string {
  return transform(`(async () => {${code}\n})`, { transforms: ['typescript'], disableESTransforms: true }).code;
}

async function serve(port: NonNullable<typeof parentPort>): Promise<void> {
  const { QuickJS } = await import('quickjs-wasi');
  const { WebAssembly } = globalThis as unknown as { WebAssembly: { compile(bytes: Buffer): Promise<object> } };
  const wasm = await WebAssembly.compile(readFileSync(require.resolve('quickjs-wasi/quickjs.wasm')));
  const engine = { create: QuickJS.create.bind(QuickJS), wasm };
  const guests = new Map<number, Guest>();
  port.on('message', async ({ id, start, deliveries }: Order) => {
    if (start) guests.set(id, new Guest());
    if (deliveries) return port.postMessage(await guests.get(id)!.step(engine, start, deliveries));
    guests.get(id)?.dispose();
    guests.delete(id);
  });
  port.postMessage('ready');
}

void serve(parentPort!);
