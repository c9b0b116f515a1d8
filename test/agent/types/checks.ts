import {
  Agent,
  BaseAgent,
  Ctx,
  defineTool,
  type GuardedInput,
  type Integer,
  RunContext,
  Runner,
  Tool,
  ToolContext,
  Toolset,
  webSearch,
} from 'toolhand';

interface Named {
  name: string;
}
interface Aged {
  age: number;
}

@Toolset()
class NameTools {
  @Tool() greet(@Ctx() ctx: ToolContext<Named>, times: Integer = 1) {
    return ctx.context.name.repeat(times);
  }
  // eslint-disable-next-line @typescript-eslint/no-explicit-any
  helper(anything: any) {
    return anything;
  }
}
@Toolset()
class AgeTools {
  @Tool() age(_unit: string, @Ctx() ctx?: ToolContext<Aged>) {
    return ctx?.context.age;
  }
  @Tool() any(@Ctx() _ctx: ToolContext, @Ctx() _run: RunContext) {}
}
export class Wrong {
  // @ts-expect-error @Ctx() on a string
  text(@Ctx() _ctx: string) {}
  // @ts-expect-error @Ctx() on the context itself
  bare(_first: number, @Ctx() _ctx: Named) {}
}

const ageTool = defineTool({ name: 'age', description: '', execute: (_, ctx: ToolContext<Aged>) => ctx.context.age });
const adults = (_: GuardedInput, ctx: RunContext<Aged>) => (ctx.context.age < 18 ? { block: 'Too young' } : undefined);

@Agent({
  toolsets: [NameTools, new AgeTools()],
  tools: [ageTool, webSearch(), defineTool({ name: 'inline', description: '', execute: () => 1 })],
  handoffs: () => [Greeter, Both],
  guardrails: { input: [adults] },
})
class Both extends BaseAgent<Named & Aged> {}
@Agent({
  toolsets: [NameTools],
  delegates: () => [Counter],
  guardrails: { output: [({ text }) => (text ? undefined : { block: '' })] },
})
class Greeter extends BaseAgent<Named> {}
@Agent()
class Counter extends BaseAgent<unknown, number> {}

// @ts-expect-error the context lacks age
@Agent({ toolsets: [NameTools, AgeTools] })
export class LacksForToolset extends BaseAgent<Named> {}
// @ts-expect-error an unknown context satisfies nothing
@Agent({ toolsets: [NameTools] })
export class LacksAll extends BaseAgent {}
// @ts-expect-error the tool needs age
@Agent({ tools: [ageTool] })
export class LacksForTool extends BaseAgent<Named> {}
// @ts-expect-error the guardrail needs age
@Agent({ guardrails: { input: [adults] } })
export class LacksForGuardrail extends BaseAgent<Named> {}
// @ts-expect-error the handoff needs age
@Agent({ handoffs: () => [Greeter, { agent: Both, hidden: true }] })
export class LacksForHandoff extends BaseAgent<Named> {}
// @ts-expect-error the handoff needs age, though its neighbour does not
@Agent({ handoffs: () => [Greeter, Both] })
export class LacksForSecondHandoff extends BaseAgent<Named> {}
// @ts-expect-error the delegate needs a name
@Agent({ delegates: () => [Greeter] })
export class LacksForDelegate extends BaseAgent<Aged> {}
// @ts-expect-error the handoff answers with a number
@Agent({ handoffs: () => [Counter] })
export class WrongOutput extends BaseAgent {}
@Agent({ handoffs: () => [Counter] })
export class WideOutput extends BaseAgent<unknown, string | number> {}
// @ts-expect-error a misspelt option
@Agent({ name: 'x', toolset: [NameTools] })
export class Misspelt extends BaseAgent {}

export async function calls(runner: Runner): Promise<[number, string]> {
  // @ts-expect-error no context
  await runner.run(Greeter, 'hi');
  // @ts-expect-error no context
  await runner.run(Greeter, 'hi', {});
  // @ts-expect-error the wrong context
  await runner.run(Greeter, 'hi', { context: { age: 1 } });
  // @ts-expect-error half the context
  runner.stream(Both, 'hi', { context: { age: 1 } });
  // @ts-expect-error no context
  await runner.resume(Greeter, 'id', { approve: [] });
  // @ts-expect-error the output is a number
  (await runner.run(Counter, 'hi')).finalOutput satisfies string;
  return [
    (await runner.run(Counter, 'hi')).finalOutput,
    (await runner.run(Greeter, 'hi', { context: { name: '' } })).finalOutput,
  ];
}
