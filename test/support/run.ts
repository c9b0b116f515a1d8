import { type Item, RunError, type RunEvent, Runner, type RunnerOptions, type Store } from 'toolhand';
import { scriptedModel, type ScriptedReply } from 'toolhand/testing';

/** A runner on a scripted model and an in-memory store, with all that it reports. */
export function setUp(script: ScriptedReply[], options: RunnerOptions = {}) {
  const model = scriptedModel(script);
  const errors: unknown[] = [];
  const events: RunEvent[] = [];
  const runner = new Runner({
    model,
    store: ':memory:',
    onError: (error) => errors.push(error),
    ...options,
    hooks: [...(options.hooks ?? []), { onEvent: (event) => events.push(event) }],
  });
  const ofType = <Type extends RunEvent['type']>(type: Type) =>
    events.filter((event): event is Extract<RunEvent, { type: Type }> => event.type === type);
  return { runner, model, errors, events, ofType, results: () => resultsIn(model.requests.at(-1)!.items) };
}

export function resultsIn(items: readonly Item[]) {
  return items.flatMap((item) => (item.role === 'tool' ? [item.content] : []));
}

export async function failure(run: Promise<unknown>) {
  const error: unknown = await run.then(
    () => 'no error',
    (thrown: unknown) => thrown,
  );
  expect(error).toBeInstanceOf(RunError);
  return error as RunError;
}

/** Every call has an id of its own, and its one result follows it before anything else does. */
export function expectPaired(items: readonly Item[]) {
  const ids = items.flatMap((item) => (item.role === 'assistant' && item.calls?.map(({ id }) => id)) || []);
  expect(new Set(ids).size).toBe(ids.length);
  const shape = items.map((item) => (item.role === 'tool' ? item.callId : item.role));
  const expected = items.flatMap((item) =>
    item.role === 'tool' ? [] : [item.role, ...((item.role === 'assistant' && item.calls) || []).map(({ id }) => id)],
  );
  expect(shape).toEqual(expected);
}

export function gate<T = void>() {
  let open!: (value: T) => void;
  const opened = new Promise<T>((resolve) => (open = resolve));
  return { open, opened };
}

/** Holds each caller until `count` have arrived. */
export function barrier(count: number) {
  const { open, opened } = gate();
  return () => (--count || open(), opened);
}

export async function collect<T>(source: AsyncIterable<T>) {
  const all: T[] = [];
  for await (const value of source) all.push(value);
  return all;
}

/** A store as another machine would see it: with nothing cached, and nothing to read without waiting. */
export function remote(store: Store) {
  return new Proxy(store, {
    get: (target, name) => (name === 'readStateNow' ? undefined : Reflect.get(target, name)?.bind?.(target)),
  });
}
