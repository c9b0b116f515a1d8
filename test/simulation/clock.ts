import { AsyncLocalStorage, AsyncResource } from 'node:async_hooks';
import type { Random } from './random';

const realSetImmediate = setImmediate;
const START = Date.UTC(2030, 0, 1);

/** A simulated process. Everything that it waits for is a timer, so it stops when its timers do. */
export interface Process {
  readonly skewMs: number;
  isDead: boolean;
  frozenUntil: number;
}

interface Timer {
  at: number;
  readonly owner?: Process;
  readonly fire: () => void;
  isCleared?: boolean;
}

const running = new AsyncLocalStorage<Process | undefined>();

export const inProcess = <T>(process: Process | undefined, work: () => T): T => running.run(process, work);

/** The clock and the scheduler. It fires one timer at a time, and lets all that follows from it happen before the next. */
export class Clock {
  /** The true time, in milliseconds from the start. */
  now = 0;
  /** The last is due first. */
  private readonly timers: Timer[] = [];

  /** The true time as a date. */
  date(afterMs = 0) {
    return new Date(START + Math.floor(this.now + afterMs));
  }

  sleep(ms: number) {
    return new Promise<void>((fire) => this.add({ at: this.now + ms, owner: running.getStore(), fire }));
  }

  /** Runs `main` with this clock and these random numbers in place of the real ones. */
  async run<T>(random: Random, limitMs: number, main: () => Promise<T>): Promise<T> {
    const clear = (handle?: { timer?: Timer }) => void (handle?.timer && (handle.timer.isCleared = true));
    const restores = [
      replace(globalThis, 'setTimeout', this.timerFunction(false)),
      replace(globalThis, 'setInterval', this.timerFunction(true)),
      replace(globalThis, 'clearTimeout', clear),
      replace(globalThis, 'clearInterval', clear),
      replace(require('node:timers/promises'), 'setImmediate', () => this.sleep(0)),
      replace(require('node:timers/promises'), 'setTimeout', (ms: number) => this.sleep(ms)),
      replace(Date, 'now', () => START + Math.floor(this.now + (running.getStore()?.skewMs ?? 0))),
      replace(performance, 'now', () => this.now),
      replace(Math, 'random', () => random.fraction()),
      replace(require('node:crypto'), 'randomUUID', () => random.id()),
    ];
    try {
      let isOver = false;
      const result = main();
      void Promise.allSettled([result]).then(() => (isOver = true));
      for (;;) {
        await new Promise(realSetImmediate);
        if (isOver) return await result;
        if (!this.fireNext() || this.now > limitMs) throw new Error(`Nothing moves after ${Math.round(this.now)} ms.`);
      }
    } finally {
      for (const restore of restores) restore();
    }
  }

  private timerFunction(repeats: boolean) {
    return (callback: (...args: unknown[]) => void, ms = 0, ...args: unknown[]) => {
      const [scope, owner] = [new AsyncResource('Timer'), running.getStore()];
      const fire = () => {
        if (repeats) handle.refresh();
        scope.runInAsyncScope(callback, undefined, ...args);
      };
      const handle = {
        timer: undefined as Timer | undefined,
        ref: () => handle,
        unref: () => handle,
        refresh: () => {
          if (handle.timer) handle.timer.isCleared = true;
          this.add((handle.timer = { at: this.now + Math.max(ms, 1), owner, fire }));
          return handle;
        },
      };
      return handle.refresh();
    };
  }

  private add(timer: Timer) {
    this.timers.splice(this.timers.findLastIndex(({ at }) => at > timer.at) + 1, 0, timer);
  }

  private fireNext() {
    for (let timer; (timer = this.timers.pop());) {
      const { at, owner, isCleared } = timer;
      if (isCleared || owner?.isDead) continue;
      if (owner && owner.frozenUntil > at) {
        this.add(Object.assign(timer, { at: owner.frozenUntil }));
        continue;
      }
      this.now = at;
      timer.fire();
      return true;
    }
    return false;
  }
}

function replace(target: object, name: string, value: unknown) {
  const before = Object.getOwnPropertyDescriptor(target, name);
  Object.defineProperty(target, name, { value, configurable: true, writable: true });
  return () => (before ? Object.defineProperty(target, name, before) : Reflect.deleteProperty(target, name));
}
