/* The workloads that toolhand and the peers both do. */
import { figure, median, table } from './table';
import { measure } from './stage';
import { type Name, PEERS, type Workload } from './workloads';

type Sample = ReturnType<typeof measure<{ value: number }>>;
export type Figures = Partial<Record<Name, number>>;

export interface Row extends Workload {
  id: string;
  value: Figures;
  peakMB: Figures;
  wallMs: Figures;
  /** The widest gap between our own rounds, as a share of their median. */
  spread: number;
}

export interface Method {
  rounds: number;
  warmMs: number;
  measureMs: number;
  /** Only toolhand, for tuning. */
  alone: boolean;
  database(workload: Workload): Promise<string>;
}

/** Every sample is a fresh process. Rounds are interleaved, and the order within one rotates. */
export async function compare(workloads: [string, Workload][], method: Method): Promise<Row[]> {
  const samples = new Map(workloads.map(([id]) => [id, new Map<Name, Sample[]>()]));
  for (let round = 0; round < method.rounds; round++) {
    for (const [id, workload] of workloads) {
      console.error(`Round ${round + 1}: ${id}`);
      const names: Name[] = ['toolhand', ...(method.alone ? [] : workload.others)];
      // A cold start is short and noisy, so it is taken more often.
      for (let turn = 0; turn < names.length * (workload.method === 'cold' ? 7 : 1); turn++) {
        const name = names[(turn + round) % names.length]!;
        const sample = measure(
          'sample',
          name,
          id,
          await method.database(workload),
          `${method.warmMs}`,
          `${method.measureMs}`,
        );
        samples.get(id)!.set(name, [...(samples.get(id)!.get(name) ?? []), sample]);
      }
    }
  }
  return workloads.map(([id, workload]) => {
    const medians = (metric: keyof Sample) =>
      Object.fromEntries([...samples.get(id)!].map(([name, all]) => [name, median(all.map((one) => one[metric]))]));
    const ours = samples
      .get(id)!
      .get('toolhand')!
      .map(({ value }) => value);
    const spread = (Math.max(...ours) - Math.min(...ours)) / median(ours);
    return { ...workload, id, spread, value: medians('value'), peakMB: medians('peakMB'), wallMs: medians('wallMs') };
  });
}

const peerNames = Object.keys(PEERS) as (keyof typeof PEERS)[];
const HEAD = ['toolhand', 'Bare loop', ...Object.values(PEERS), 'Ours / best peer'];

export function shareOfBest(figures: Figures) {
  const best = Math.min(...peerNames.map((name) => figures[name] ?? Infinity));
  return best === Infinity ? undefined : figures.toolhand! / best;
}

const cells = (figures: Figures) => [
  ...(['toolhand', 'floor', ...peerNames] as const).map((name) => figure(figures[name])),
  shareOfBest(figures)?.toFixed(2) ?? '',
];

export function coreTables(rows: Row[]) {
  const main = rows.flatMap(({ id, title, method, per, value, wallMs, spread }) => {
    const range = `${Math.round(spread * 100)}%`;
    if (method !== 'cold') {
      const unit = method ? 'KB' : `µs a ${per?.[1] ?? 'run'}`;
      return [[`${id} ${title}`, unit, ...cells(value), range]];
    }
    return [
      [`${id} ${title}`, 'ms, wall', ...cells(wallMs), ''],
      [`${id} ${title}`, 'ms, CPU', ...cells(value), range],
    ];
  });
  const memory = rows.map(({ id, peakMB }) => [id, ...cells(peakMB)]);
  return {
    core: table(['Workload', 'Unit', ...HEAD, 'Our range'], main),
    peak: table(['Peak resident MB', ...HEAD], memory),
  };
}

export function wideTable(rows: Row[]) {
  const used = (_: string, column: number) => column !== 3 && column !== 7;
  const lines = rows.map(({ title, per, value }) =>
    [title, `${figure(per![0])} × ${per![1]}`, ...cells(value)].filter(used),
  );
  return table(['µs for each', 'Size', ...HEAD].filter(used), lines);
}
