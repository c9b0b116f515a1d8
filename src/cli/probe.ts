import { existsSync, mkdirSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, resolve } from 'node:path';
import type { App } from '../app/app';
import { toolGroupsOf } from '../app/tools';
import { ConfigError } from '../core/errors';
import { mergeOptions } from '../core/options';
import type { AiSdkModel, Model } from '../model/model';
import { environmentKeys } from '../model/secrets';
import { CASES } from '../probe/cases';
import { MAX_UNPRICED_TOKENS, Meter } from '../probe/meter';
import type { Outcome } from '../probe/outcome';
import { runCase } from '../probe/run-case';
import { checkSchemas, type Offer } from '../probe/schemas';
import { toModel } from '../providers/choose';
import { recordTraffic } from '../testing/recording';
import { withApp } from './open-app';
import { counted, print, write } from './terminal';

interface ProbeFlags {
  readonly model?: string;
  readonly provider?: string;
  readonly maxCost: number;
  readonly record?: string;
}

/** For each model to try, what the app's agents would send it, by the title of their line. */
type Plan = Map<Model, Map<string, Offer>>;

const COLOURS = { ok: 'green', wrong: 'yellow', refused: 'red', failed: 'red', skipped: 'dim' } as const;
const TITLE_WIDTH = 27;
const MAX_ANSWER_CHARS = 160;

const MEANINGS: Partial<Record<Outcome['status'], string>> = {
  wrong: 'The provider took the requests, and the model answered badly.',
  refused: 'The provider rejected a request. If the model has that feature, report it with --record FILE.',
  failed: 'No usable reply came.',
};

export async function probe(file: string | undefined, flags: ProbeFlags): Promise<number> {
  const chosen = chosenModel(flags);
  if (!file)
    return await runPlan(new Map([[chosen ?? toModel(undefined), new Map()]]), new Meter(flags.maxCost), flags);
  return await withApp(file, { store: ':memory:' }, async (app) => {
    const meter = new Meter(flags.maxCost, app.runner.services.options.prices);
    return await runPlan(await planFor(app, chosen), meter, flags);
  });
}

function chosenModel({ provider, model }: ProbeFlags): Model | undefined {
  if (!provider) return model === undefined ? undefined : toModel(model);
  if (!model) throw new ConfigError("--provider needs --model, with the model's name.");
  const load = createRequire(resolve('package.json'));
  try {
    load.resolve(provider);
  } catch {
    throw new ConfigError(
      `${provider} is not installed here. Name an AI SDK provider's package, such as @ai-sdk/anthropic.`,
    );
  }
  const ready = Object.values(load(provider) as object).find((value) => typeof value?.languageModel === 'function');
  if (ready) return toModel((ready as { languageModel(name: string): AiSdkModel }).languageModel(model));
  throw new ConfigError(
    `${provider} has no provider that works without options. Set the model up in a file, and probe that.`,
  );
}

async function planFor(app: App, chosen: Model | undefined): Promise<Plan> {
  const { services } = app.runner;
  const plan: Plan = new Map();
  for (const { name, agent, tools } of await toolGroupsOf(app)) {
    const choice = chosen ?? agent?.options.model ?? services.options.model;
    if (typeof choice === 'function') {
      throw new ConfigError(`A function chooses the model of ${name} for each run. Name one to try with --model.`);
    }
    const model = services.model(choice);
    const offer: Offer = {
      tools: tools.map(({ definition: { name, description, parameters } }) => ({ name, description, parameters })),
      output: agent?.output?.request,
      settings: mergeOptions(services.options.modelSettings, agent?.options.modelSettings),
    };
    for (const member of model.members ?? [model]) {
      const same = [...plan.keys()].find((known) => titleOf(known) === titleOf(member)) ?? member;
      plan.set(same, (plan.get(same) ?? new Map<string, Offer>()).set(`schemas of ${name}`, offer));
    }
  }
  return plan;
}

function titleOf({ name, baseURL }: Model): string {
  return baseURL ? `${name} at ${baseURL}` : name;
}

async function runPlan(plan: Plan, meter: Meter, { record }: ProbeFlags): Promise<number> {
  const models = [...plan.keys()];
  // A model takes hold of the global `fetch` when it is verified, so recording begins first.
  const saveRecording = record === undefined ? undefined : startRecording(record, models);
  for (const model of models) model.verify?.([]);
  const statuses: Outcome['status'][] = [];
  const step = async (title: string, work: () => Promise<Outcome>): Promise<void> => {
    write(`  ${title.padEnd(TITLE_WIDTH - 1)} `);
    const { status, detail = '' } = await work();
    const isLong = status === 'wrong' && detail.length > MAX_ANSWER_CHARS;
    const shown = isLong ? `${detail.slice(0, MAX_ANSWER_CHARS)}…` : detail;
    print([COLOURS[status], shown ? status.padEnd(9) : status], shown);
    statuses.push(status);
  };

  for (const [model, offers] of plan) {
    const tokens = `It has no known price, so the limit is ${counted(MAX_UNPRICED_TOKENS, 'token')}.`;
    print(['bold', `Probing ${titleOf(model)}`]);
    print(meter.hasPrice(model) ? `The whole probe costs at most $${meter.maxCost}.` : tokens, '\n');
    const [first, ...others] = Object.entries(CASES);
    await step(first![0], () => runCase(first![1], model, meter));
    if (statuses.at(-1) === 'ok' || statuses.at(-1) === 'wrong') {
      // The app's own schemas come before the budget can run out.
      for (const [title, offer] of offers) await step(title, () => checkSchemas(offer, model, meter));
      for (const [title, test] of others) await step(title, () => runCase(test, model, meter));
    } else print('  Nothing more was tried, since the plainest request did not work.');
    print();
  }
  printSummary(statuses, meter);
  await saveRecording?.();
  return statuses.includes('ok') && !statuses.some((status) => MEANINGS[status]) ? 0 : 1;
}

function printSummary(statuses: readonly Outcome['status'][], meter: Meter): void {
  const seen = (Object.keys(COLOURS) as Outcome['status'][]).filter((status) => statuses.includes(status));
  const counts = seen.map((status) => `${statuses.filter((each) => each === status).length} ${status}`);
  const cost = meter.unpricedTokens ? '' : `, $${meter.cost.toFixed(4)}`;
  print(`${counts.join(', ')}. ${counted(meter.requests, 'request')}, ${counted(meter.tokens, 'token')}${cost}.`);
  for (const status of seen) if (MEANINGS[status]) print([COLOURS[status], `${status}: `], MEANINGS[status]);
}

/** Records what the global `fetch` sends to these models' hosts, and none of the app's other traffic. */
function startRecording(path: string, models: readonly Model[]): () => Promise<void> {
  if (existsSync(path)) throw new ConfigError(`${path} exists. Give --record the name of a new file.`);
  // A folder that cannot be made fails now, before anything is spent.
  mkdirSync(dirname(path), { recursive: true });
  const origins = models.flatMap(({ baseURL }) => (baseURL ? new URL(baseURL).origin : []));
  const send = globalThis.fetch;
  const recorder = recordTraffic(path, { fetch: send, secrets: environmentKeys() });
  let count = 0;
  globalThis.fetch = (input, init) => {
    if (!origins.includes(new URL(input instanceof Request ? input.url : input).origin)) return send(input, init);
    count++;
    return recorder.fetch(input, init);
  };
  return async () => {
    await recorder.save();
    if (count) print(`The requests and replies are in ${path}, without keys.`);
    else print(`${path} is empty: no request went through the global fetch to the model's address.`);
  };
}
