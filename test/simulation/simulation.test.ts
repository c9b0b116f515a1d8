import { SABOTAGES } from './sabotage';
import { simulate } from './simulate';

/* TOOLHAND_SEEDS=10000 plays more seeds. TOOLHAND_SEED=42 plays one, and prints its trace. */
const { TOOLHAND_SEED: only, TOOLHAND_SEEDS: count = '200' } = process.env;
const BATCH = 100;

if (only) {
  it(`keeps every rule with seed ${only}`, async () => {
    const { failures, trace } = await simulate(Number(only));
    process.stdout.write(`${trace.join('\n')}\n`);
    expect(failures).toEqual([]);
  });
} else {
  const firsts = Array.from({ length: Math.ceil(Number(count) / BATCH) }, (_, index) => index * BATCH + 1);
  it.each(firsts)(`keeps every rule with ${BATCH} seeds from %d`, async (first) => {
    for (let seed = first; seed < first + BATCH; seed++)
      expect({ seed, failures: (await simulate(seed)).failures }).toEqual({ seed, failures: [] });
  });

  it.each([2707, 3495, 3553, 4821, 5972, 6206, 6974, 8363, 13054, 16863, 18142, 18654, 20652, 39760, 57120])(
    'keeps every rule with seed %d, which has a rare race',
    async (seed) => {
      expect((await simulate(seed)).failures).toEqual([]);
    },
  );

  it('plays a seed the same way each time, and another seed another way', async () => {
    for (let seed = 1; seed <= 10; seed++) {
      const { trace } = await simulate(seed);
      expect((await simulate(seed + 10)).trace).not.toEqual(trace);
      expect((await simulate(seed)).trace).toEqual(trace);
    }
  });

  it.each(Object.entries(SABOTAGES))('finds that %s', async (_, [found, sabotage]) => {
    let failures: string[] = [];
    for (let seed = 1; seed <= 300 && !failures.some((one) => found.test(one)); seed++)
      ({ failures } = await simulate(seed, sabotage));
    expect(failures).toContainEqual(expect.stringMatching(found));
  });
}
