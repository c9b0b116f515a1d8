import { Expose, Transform } from 'class-transformer';
import fc from 'fast-check';
import { Agent, BaseAgent, Tool, Toolset, toolsOf } from 'toolhand';
import { call } from 'toolhand/testing';
import type { Field, TypeNode } from '../../src/core/metadata';
import { shapeOf } from '../../src/schema/type-shape';
import { define } from '../../src/tool/definition';
import { functionTool } from '../../src/tool/function-tool';
import { t } from '../schema/trees';
import { setUp } from '../support/run';

/** A generated type, a value to send for it, and how to read a value that the method got under the schema's names. */
interface Sample {
  type: TypeNode;
  sent: unknown;
  read(value: never): unknown;
}
interface Traits {
  renamed: boolean;
  fallback: number | undefined;
  transform: 'none' | 'double' | 'empty';
  omitted: boolean;
}

const traits = fc.record<Traits>({
  renamed: fc.boolean(),
  fallback: fc.option(fc.nat(9), { nil: undefined }),
  transform: fc.constantFrom('none', 'none', 'double', 'empty'),
  omitted: fc.boolean(),
});

function dtoOf(members: [Sample, Traits][], kind: 'class' | 'mapped'): Sample {
  const initial: Record<string, unknown> = {};
  class Dto {
    constructor() {
      Object.assign(this, initial);
    }
  }
  const sent: Record<string, unknown> = {};
  // A renamed field takes the name of the next one's property, so that mixing the two up cannot go unseen.
  const swapped = members.every(([, { renamed }]) => renamed);
  const keyOf = (n: number) =>
    members[n]![1].renamed ? (swapped ? `f${(n + 1) % members.length}` : `wire_${n}`) : `f${n}`;
  const fields = members.map(([{ type, sent: value }, { renamed, fallback, transform, omitted }], n): Field => {
    const name = `f${n}`;
    const isNumber = type.kind === 'number';
    if (renamed) Expose({ name: keyOf(n) })(Dto.prototype, name);
    if (isNumber && transform !== 'none')
      Transform(({ value }) => (transform === 'double' && value ? value * 2 : undefined))(Dto.prototype, name);
    if (isNumber && fallback !== undefined) initial[name] = fallback;
    // An exposed field does not keep its default, and so must be sent.
    if (!omitted || (renamed && name in initial)) sent[keyOf(n)] = value;
    return { name, type, optional: true, default: initial[name], ...(kind === 'mapped' && { owner: () => Dto }) };
  });
  return {
    type: { kind: 'object', fields, ...(kind === 'class' && { class: () => Dto }) },
    sent,
    read: (value: Record<string, never>) =>
      Object.fromEntries(
        members.flatMap(([{ read }], n) => (value[`f${n}`] === undefined ? [] : [[keyOf(n), read(value[`f${n}`]!)]])),
      ),
  };
}

const { dto } = fc.letrec<{ dto: Sample; any: Sample }>((tie) => ({
  dto: fc
    .tuple(fc.array(fc.tuple(tie('any'), traits), { minLength: 1, maxLength: 3 }), fc.constantFrom('class', 'mapped'))
    .map(([members, kind]) => dtoOf(members, kind)),
  any: fc.oneof(
    { maxDepth: 4 },
    fc.integer({ min: 10, max: 5000 }).map((sent): Sample => ({ type: t.number(), sent, read: (value) => value })),
    tie('dto'),
    tie('any').map(({ type, sent, read }) => ({
      type: t.array(type),
      sent: [sent],
      read: (all: never[]) => all.map(read),
    })),
    tie('dto').map(({ type, sent, read }) => ({
      type: t.record(type),
      sent: { k: sent },
      read: ({ k }: { k: never }) => ({ k: read(k) }),
    })),
    tie('dto').map((one) => ({ ...one, type: t.union(t.object({ other: t.string() }), t.null(), one.type) })),
  ),
}));

test('predicates, guardrails, hooks and approvers see what the method gets, for any DTO', async () => {
  await fc.assert(
    fc.asyncProperty(dto, async ({ type, sent, read }) => {
      const seen: unknown[] = [];
      let got: unknown;
      const definition = define({
        name: 'pay',
        description: '',
        origin: 'pay',
        shape: shapeOf({ type }),
        behaviour: { needsApproval: (args) => seen.push({ ...args }) > 0 },
        run: (_, args) => void (got = read(args as never)),
      });
      @Agent({
        tools: [functionTool({ definition, target: undefined })],
        guardrails: { tool: [(subject) => void seen.push(subject.arguments)] },
      })
      class Payer extends BaseAgent {}
      const { runner } = setUp([call('pay', sent as object), 'ok'], {
        hooks: [{ aroundTool: (subject, next) => (seen.push(subject.arguments), next()) }],
      });
      const { runId, approvals } = await runner.run(Payer, 'go');
      await runner.resume(Payer, runId, { approve: [approvals[0]!.callId] });
      // The guardrail and the rule are asked before the pause and again after it.
      expect([...seen, approvals[0]!.arguments]).toEqual(Array(6).fill(got));
    }),
    { seed: 12, numRuns: 300 },
  );
});

class Payment {
  @Expose({ name: 'amount_eur' }) amount: number = 1;
  get cents() {
    return this.amount * 100;
  }
}

test.each<(args: Record<string, number>) => boolean>([
  ({ amount_eur }) => amount_eur! > 20,
  ({ amount }) => amount! > 20,
  ({ cents }) => cents! > 2000,
])('a renamed field cannot get round the rule %s', async (needsApproval) => {
  @Toolset()
  class Payments {
    @Tool({ needsApproval }) pay(payment: Payment) {
      return payment.amount;
    }
  }
  const [pay] = toolsOf(new Payments());
  expect(await pay!.invoke('{"amount_eur":5000}')).toMatch('approval');
  expect(await pay!.invoke('{"amount_eur":5}')).toBe('5');
});

test('a rule sees defaults at any depth, and has the model give a computed one', async () => {
  const usual = () => 500;
  @Toolset({ needsApproval: ({ order }) => order.euros > 20 })
  class Payments {
    @Tool() fixed({ order: { euros = 500 } }: { order: { euros?: number } }) {
      return euros;
    }
    @Tool() computed({ order: { euros = usual() } }: { order: { euros?: number } }) {
      return euros;
    }
  }
  for (const { name, invoke } of toolsOf(new Payments())) {
    expect(await invoke('{"order":{}}')).toMatch(name === 'fixed' ? 'approval' : 'a value for: order.euros');
    expect(await invoke('{"order":{"euros":5}}')).toBe('5');
  }
});
