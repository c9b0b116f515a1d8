import {
  Agent,
  type AgentOptions,
  BaseAgent,
  Injectable,
  RunContext,
  type RunnerOptions,
  Tool,
  Toolset,
  toolsOf,
} from 'toolhand';
import { call } from 'toolhand/testing';
import { setUp } from '../support/run';

@Toolset()
class Basket {
  private items: string[] = [];
  @Tool() add(sku: string) {
    this.items.push(sku);
    return this.items;
  }
}

function agentWith(options: AgentOptions) {
  @Agent(options as object)
  class Shop extends BaseAgent {}
  return Shop;
}

const runFor = (options: AgentOptions, runnerOptions?: RunnerOptions) =>
  setUp(['Hello.'], runnerOptions).runner.run(agentWith(options), 'Hi', { userId: 'ann' });

test('a toolset that changes a field is refused before any request, for a user or a tenant', async () => {
  const Shop = agentWith({ toolsets: [Basket] });
  const { runner, model } = setUp(['Hello.']);
  const message = /Basket changes its field items.*lifetime: 'run'.*lifetime: 'singleton'/;
  await expect(runner.run(Shop, 'Hi', { session: { id: 's', userId: 'ann' } })).rejects.toThrow(message);
  await expect(runner.tenant('acme').run(Shop, 'Hi')).rejects.toThrow(message);
  expect(model.requests).toEqual([]);
  expect((await runner.run(Shop, 'Hi')).finalOutput).toBe('Hello.');
});

@Agent({ toolsets: [Basket] })
class Till extends BaseAgent {}
@Toolset({ lifetime: 'run' })
class OwnBasket extends Basket {}
@Toolset({ lifetime: 'singleton' })
class SharedBasket extends Basket {}
@Toolset()
class InheritedBasket extends Basket {}

test.each<[string, AgentOptions, RunnerOptions?]>([
  ['an instance', { toolsets: [new Basket()] }],
  ['an instance of a class that is meant for one run', { toolsets: [new OwnBasket()] }],
  ['single tools', { tools: toolsOf(new Basket()) }],
  ['a subclass', { toolsets: [InheritedBasket] }],
  ['a provided value', { toolsets: [Basket] }, { providers: [{ provide: Basket, useValue: new Basket() }] }],
  ['the toolset of a handoff', { handoffs: () => [Till] }],
])('it is refused as %s too', async (_, options, runnerOptions = undefined) => {
  await expect(runFor(options, runnerOptions)).rejects.toThrow('changes its field items');
});

test.each<[string, AgentOptions, RunnerOptions | undefined, string]>([
  ["lifetime 'run'", { toolsets: [OwnBasket] }, undefined, '["mug"]'],
  ["lifetime 'singleton'", { toolsets: [SharedBasket] }, undefined, '["tea","mug"]'],
  [
    "a provider's lifetime",
    { toolsets: [Basket] },
    { providers: [{ provide: Basket, useClass: Basket, lifetime: 'run' }] },
    '["mug"]',
  ],
])('%s is obeyed', async (_, options, runnerOptions, output) => {
  const Shop = agentWith(options);
  const { runner } = setUp([call('add', { sku: 'tea' }), 'Ok.', call('add', { sku: 'mug' }), 'Ok.'], runnerOptions);
  await runner.run(Shop, 'Tea', { userId: 'ann' });
  expect((await runner.run(Shop, 'A mug', { userId: 'bob' })).calls[0]!.output).toBe(output);
});

@Injectable()
class Tally {
  readonly seen: string[] = [];
  add(item: string) {
    this.seen.push(item);
  }
}

@Toolset()
class Assigns {
  #last = '';
  @Tool() swap(item: string) {
    const before = this.#last;
    this.#last = item;
    return before;
  }
}
@Toolset()
class ThroughAlias {
  private readonly lists = new Map<string, string[]>();
  @Tool() add(item: string) {
    const { lists } = this;
    const list = lists.get('all') ?? [];
    [item].forEach((one) => list.push(one));
  }
}
@Toolset()
class ThroughHelper {
  private readonly tally: Tally;
  constructor() {
    this.tally = new Tally();
  }
  @Tool() add(item: string) {
    this.tally.add(item);
  }
}
class Counter {
  protected readonly counts = { all: 0 };
  protected count() {
    return ++this.counts.all;
  }
}
@Toolset()
class ThroughBase extends Counter {
  @Tool() next() {
    return this.count();
  }
}

@Toolset()
class Destructures {
  first = '';
  @Tool() take(line: string) {
    [this.first = ''] = [line];
  }
}
@Toolset()
class Merges {
  name = '';
  @Tool() rename(name: string) {
    Object.assign(this, { name });
  }
}
const newIndex = () => new Map<string, string>();
@Toolset()
class FromFactory {
  private readonly index: Map<string, string> = newIndex();
  @Tool() add(item: string) {
    this.index.set(item, item);
  }
}

@Toolset()
class FromUntypedFactory {
  private readonly seen = newIndex();
  @Tool() add(item: string) {
    this.seen.set(item, item);
  }
}
function addOnce(list: string[], item: string) {
  if (!list.includes(item)) list.push(item);
}
@Toolset()
class ThroughFunction {
  private readonly tags: string[] = [];
  @Tool() add(item: string) {
    this.addTo(this.tags, item);
  }
  private addTo(tags: string[], item: string) {
    addOnce(tags, item);
  }
}

test.each([
  ['seen', FromUntypedFactory],
  ['tags', ThroughFunction],
  ['first', Destructures],
  ['values', Merges],
  ['index', FromFactory],
  ['#last', Assigns],
  ['lists', ThroughAlias],
  ['tally', ThroughHelper],
  ['counts', ThroughBase],
])('the change to %s is found', async (field, toolset) => {
  await expect(runFor({ toolsets: [toolset] })).rejects.toThrow(`changes its field ${field},`);
});

const count = ([first, ...rest]: string[]): number => (first ? 1 + count(rest) : 0);
@Toolset()
class Harmless {
  private readonly names = ['tea'];
  private readonly client = { base: new URL('https://example.com') }.base.searchParams;
  constructor(private readonly tally: Tally) {
    this.names.push('mug');
  }
  @Tool() list(item: string) {
    const names = this.names.slice();
    names.push(item);
    addOnce(names, String(count(this.names)));
    this.tally.seen.push(item);
    return [names, this.client.get(item)];
  }
}
@Toolset()
class NeedsRun {
  private readonly notes: string[] = [];
  constructor(private readonly run: RunContext) {}
  @Tool() note() {
    this.notes.push(this.run.runId);
  }
}

test('copies, constructors, services and toolsets that depend on the run need no lifetime', async () => {
  expect((await runFor({ toolsets: [Harmless, NeedsRun] })).finalOutput).toBe('Hello.');
});
