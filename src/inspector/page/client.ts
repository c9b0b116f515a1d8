import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { messageOf } from '../../core/errors';
import type { Api, Input, Output, RunSummary, RunView, Upload } from '../protocol';
import { type Step, Timeline } from './timeline';

const FRAME_MS = 40;
const RETRY_MS = 2_000;
export const OFFLINE = 'The inspector has stopped. Start toolhand dev again, and open the URL that it prints.';

/** The tenant that the address names, with `''` for none. */
export const PICKED_TENANT = new URLSearchParams(location.search).get('tenant') ?? undefined;

export async function ask<Name extends keyof Api>(name: Name, input: Input<Name>): Promise<Output<Name>> {
  const body = JSON.stringify({ ...input, tenant: PICKED_TENANT });
  const response = await fetch(`/api/${name}${location.search}`, { method: 'POST', body }).catch(() => undefined);
  if (!response?.ok) throw new Error(response ? await response.text() : OFFLINE);
  return response.json();
}

const sleep = (ms: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, ms));

/** All views share one long-polling request for changes. */
let change: Promise<void> | undefined;
let version: number | undefined;

function nextChange(): Promise<void> {
  return (change ??= ask('changes', { version })
    .then(
      (news) => void (version = news.version),
      () => sleep(RETRY_MS),
    )
    .then(() => (change = undefined)));
}

export interface Loaded<T> {
  readonly value?: T;
  readonly error?: string;
}

/**
 * Loads a value whenever `keys` change.
 * @param again Called after each load. To load again after the next change, it returns the shortest delay in ms.
 */
function useLoad<T>(load: () => Promise<T>, keys: unknown[], again?: (value?: T) => number | undefined): Loaded<T> {
  const [loaded, setLoaded] = useState<Loaded<T>>({});
  useEffect(() => {
    let isWanted = true;
    void (async () => {
      while (isWanted) {
        const news = again && nextChange();
        const outcome: Loaded<T> = await load().then(
          (value) => ({ value }),
          (error) => ({ error: messageOf(error) }),
        );
        if (isWanted)
          setLoaded((old) =>
            outcome.error ? { ...old, ...outcome } : outcome.value === old.value && !old.error ? old : outcome,
          );
        const pause = again?.(outcome.value);
        if (pause === undefined) return;
        await Promise.all([news, sleep(pause)]);
      }
    })();
    return () => void (isWanted = false);
  }, keys);
  return loaded;
}

/**
 * Calls the server. An unchanged response is returned as the same object, which saves a render.
 * @param again As for `useLoad`. Without it the call is repeated only when `input` or `key` changes.
 */
export function useAsk<Name extends keyof Api>(
  name: Name,
  input: Input<Name>,
  { again, key }: { again?: (value?: Output<Name>) => number | undefined; key?: unknown } = {},
): Loaded<Output<Name>> {
  const last = useRef<Output<Name>>(undefined);
  const load = async (): Promise<Output<Name>> => {
    const value = await ask(name, input);
    return JSON.stringify(value) === JSON.stringify(last.current) ? last.current! : (last.current = value);
  };
  return useLoad(load, [JSON.stringify(input), key], again);
}

export interface LiveRun extends Omit<RunView, 'events'> {
  readonly timeline: Timeline;
  readonly rows: readonly Step[];
}

/**
 * Follows a run, fetching only its new events. Give the component that uses this the run's id as its key.
 * @param status As last listed. A run that has ended is followed again only if this changes.
 */
export function useRun(runId: string, status?: string): Loaded<LiveRun> {
  const [timeline] = useState(() => new Timeline());
  const last = useRef<{ text: string; run: LiveRun }>(undefined);
  const lookedAgain = useRef(0);
  const load = async (): Promise<LiveRun> => {
    const skip = timeline.length;
    const { events, ...rest } = await ask('run', { runId, skip });
    for (const event of events.slice(timeline.length - skip)) timeline.add(event);
    // The same object, when nothing has changed, spares a render.
    const text = JSON.stringify([rest, timeline.length]);
    const drafts = rest.run.status === 'running' ? rest.drafts : {};
    if (last.current?.text !== text)
      last.current = { text, run: { ...rest, timeline, rows: timeline.rowsWith(drafts) } };
    return last.current.run;
  };
  // The error of a failed run is known a moment after its end.
  const isOver = ({ run, errors }: LiveRun): boolean =>
    !isOpen(run) && (run.status !== 'failed' || '' in errors || ++lookedAgain.current > 2);
  return useLoad(load, [status], (live) => (live && isOver(live) ? undefined : FRAME_MS));
}

export function isOpen({ status }: RunSummary): boolean {
  return ['queued', 'running', 'waiting', 'interrupted'].includes(status);
}

const kept = new Map<string, unknown>();

/** State that survives its component, so that switching views loses nothing that was typed. */
export function useKept<T>(key: string, initial: T): [T, (next: T | ((now: T) => T)) => void] {
  const [, render] = useState({});
  const read = (): T => (kept.has(key) ? (kept.get(key) as T) : initial);
  const write = (next: T | ((now: T) => T)): void => {
    kept.set(key, next instanceof Function ? next(read()) : next);
    render({});
  };
  return [read(), write];
}

/** As `useKept`, for JSON values that also survive a reload of this tab. */
export function useSaved<T>(key: string, initial: T): ReturnType<typeof useKept<T>> {
  const saved = kept.has(key) ? null : sessionStorage.getItem(key);
  if (saved !== null) kept.set(key, JSON.parse(saved));
  const [value, setValue] = useKept(key, initial);
  const save: typeof setValue = (next) => {
    setValue(next);
    sessionStorage.removeItem(key);
    const json = JSON.stringify(kept.get(key)) as string | undefined;
    try {
      if (json !== undefined) sessionStorage.setItem(key, json);
    } catch {
      // The browser's quota is full. The value still lasts until the page is reloaded.
    }
  };
  return [value, save];
}

/** Focuses the control that has `data-main`. Call it before removing the control that has the focus. */
export function focusMainControl(): void {
  document.querySelector<HTMLElement>('[data-main]')?.focus();
}

/** Tracks the work that a button starts: whether it is running, and its error. */
export function useAction(): { busy: boolean; error?: string; act(work: () => unknown): void } {
  const [state, setState] = useState<{ busy: boolean; error?: string }>({ busy: false });
  const act = (work: () => unknown): void => {
    setState({ busy: true });
    new Promise((resolve) => resolve(work())).then(
      () => setState({ busy: false }),
      (error) => setState({ busy: false, error: messageOf(error) }),
    );
  };
  return { ...state, act };
}

export function uploadsOf(files: readonly File[]): Promise<Upload[]> {
  const read = (file: File): Promise<Upload> =>
    new Promise((resolve, reject) => {
      const reader = new FileReader();
      reader.onload = () => resolve({ name: file.name, base64: (reader.result as string).split('base64,')[1] ?? '' });
      reader.onerror = () => reject(reader.error);
      reader.readAsDataURL(file);
    });
  return Promise.all(files.map(read));
}

/** The parts of the address after `#`, so that a reload or a link keeps the place. */
export function useRoute(): string[] {
  const [hash, setHash] = useState(location.hash);
  useLayoutEffect(() => addEventListener('hashchange', () => setHash(location.hash)), []);
  return hash.slice(1).split('/').map(decoded);
}

/** What somebody typed into the address may hold a `%` that is only itself. */
function decoded(part: string): string {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

export function linkTo(...parts: readonly (string | number)[]): string {
  return `#${parts.map(encodeURIComponent).join('/')}`;
}
