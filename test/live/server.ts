import { type Item, type Model, type ModelSettings, openai } from 'toolhand';

/** Bounded, since a small model may never stop by itself. */
export const SETTINGS: ModelSettings = { temperature: 0, maxOutputTokens: 256 };

/** The model behind `OPENAI_BASE_URL`. There is no default, so that a key in the environment is never spent by chance. */
export function liveModel(): Model {
  if (!process.env.OPENAI_BASE_URL) throw new Error('Set OPENAI_BASE_URL to a server: see docs/local-models.md.');
  return openai();
}

export function expectOneResultForEachCall(items: readonly Item[]): void {
  const calls = items.flatMap((item) => (item.role === 'assistant' ? (item.calls ?? []) : []));
  const results = items.flatMap((item) => (item.role === 'tool' ? [item.callId] : []));
  expect(results).toEqual([...new Set(calls.map(({ id }) => id))]);
  expect(results).toHaveLength(calls.length);
}
