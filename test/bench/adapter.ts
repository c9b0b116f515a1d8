/* A run through the adapter, against the AI SDK's own loop on the same provider. */
import type { Method } from './compare';
import { measure } from './stage';
import { figure, median, table } from './table';
import { times } from './job';

const NAMES = ['toolhand', 'provider', 'ai'];

export function adapterTable({ rounds, warmMs, measureMs }: Pick<Method, 'rounds' | 'warmMs' | 'measureMs'>) {
  const rows = Object.entries({ whole: 'W1 on @ai-sdk/anthropic', stream: 'The same, streamed' }).map(
    ([mode, title]) => {
      const samples = times(rounds, () =>
        NAMES.map((name) => measure('probes/adapter', name, mode, `${warmMs}`, `${measureMs}`).value),
      );
      const [ours, provider, theirs] = NAMES.map((_, column) => median(samples.map((round) => round[column]!)));
      return [title, ...[ours, provider, theirs].map(figure), (ours! / theirs!).toFixed(2)];
    },
  );
  return table(['µs a run', 'toolhand', 'The provider alone', 'AI SDK', 'Ours / AI SDK'], rows);
}
