import { ConfigError, ModelError } from '../core/errors';
import { LONGEST_TIMER_MS } from '../core/timers';
import type { Model, ModelReply, ModelRequest } from './model';

const STREAM_IDLE_MS = 120_000;

/** The timeout where long silence is normal. See `idleLimits`. */
export const LONG_IDLE_MS = 600_000;

const THINKS_LONG = /\b(gpt-|o\d)\S*-pro\b|deep-research/;

export function checkIdleTimeout(ms: number | undefined): void {
  if (ms === undefined || (typeof ms === 'number' && ms > 0 && ms <= LONGEST_TIMER_MS)) return;
  throw new ConfigError(`idleTimeoutMs must be from 1 to ${LONGEST_TIMER_MS} milliseconds, not ${String(ms)}.`);
}

/** How long to wait for a response to begin, and then between its pieces. */
export interface IdleLimits {
  readonly startMs: number;
  readonly idleMs: number;
}

/**
 * The default allows for silence that is normal: while a model thinks, until an unstreamed reply is whole, and while a
 * local server loads its model and reads the prompt.
 * @param givenMs The app's own limit.
 */
export function idleLimits(name: string, request: ModelRequest, givenMs?: number, isLocal = false): IdleLimits {
  const thinksLong = /high|max/.test(request.settings.reasoningEffort ?? '') || THINKS_LONG.test(name);
  const idleMs = givenMs ?? (request.onText && !thinksLong ? STREAM_IDLE_MS : LONG_IDLE_MS);
  return { idleMs, startMs: givenMs ?? (isLocal ? LONG_IDLE_MS : idleMs) };
}

export function idleMessage(ms: number, begun: boolean): string {
  return `${begun ? 'the reply stalled' : 'it timed out'}: nothing came for ${ms / 1000} s. The idleTimeoutMs option sets that limit.`;
}

/**
 * Runs `work`, which calls `onActivity` whenever the model sends something. After too long a silence, this aborts the work's
 * signal and rejects with a `ModelError`, whether or not the work obeys the signal.
 */
export function withIdleTimeout<T>(
  { startMs, idleMs }: IdleLimits,
  signal: AbortSignal,
  work: (signal: AbortSignal, onActivity: () => void) => Promise<T>,
): Promise<T> {
  signal.throwIfAborted();
  return new Promise((resolve, reject) => {
    const controller = new AbortController();
    let state: 'waiting' | 'begun' | 'ended' = 'waiting';
    const end = (): void => {
      state = 'ended';
      clearTimeout(timer);
      signal.removeEventListener('abort', onAbort);
    };
    const stop = (reason: unknown): void => {
      end();
      reject(reason as Error);
      controller.abort(reason);
    };
    const onAbort = (): void => stop(signal.reason);
    const startTimer = (ms: number): NodeJS.Timeout => {
      const started = setTimeout(() => stop(new ModelError(idleMessage(ms, state === 'begun'))), ms);
      // A process that has nothing else to wait for should not stay alive for ten minutes.
      return ms < LONG_IDLE_MS ? started : started.unref();
    };
    let timer = startTimer(startMs);
    const onActivity = (): void => {
      if (state === 'begun') timer.refresh();
      if (state !== 'waiting') return;
      state = 'begun';
      clearTimeout(timer);
      timer = startTimer(idleMs);
    };
    signal.addEventListener('abort', onAbort);
    work(controller.signal, onActivity).finally(end).then(resolve, reject);
  });
}

/** Asks a model, and adds an idle timeout if it has none built in. */
export function respondInTime(model: Model, request: ModelRequest, defaultMs?: number): Promise<ModelReply> {
  return model.timesOut ? model.respond(request) : respondWatched(model, request, model.idleTimeoutMs ?? defaultMs);
}

/** For a model that the app wrote, calls of the request's listeners are the only sign that it is still at work. */
async function respondWatched(model: Model, request: ModelRequest, givenMs: number | undefined): Promise<ModelReply> {
  checkIdleTimeout(givenMs);
  const limits = idleLimits(model.name, request, givenMs);
  return await withIdleTimeout(limits, request.signal, async (signal, onActivity) => {
    const timed = <Piece>(listener?: (piece: Piece) => void): typeof listener =>
      listener &&
      ((piece) => {
        onActivity();
        if (!signal.aborted) listener(piece);
      });
    const { onText, onReasoning, onArguments } = request;
    const listeners = { onText: timed(onText), onReasoning: timed(onReasoning), onArguments: timed(onArguments) };
    return await model.respond({ ...request, ...listeners, signal });
  });
}
