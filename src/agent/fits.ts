import type { Skills } from '../skills/skills';

/* The compile-time check that an agent's context and output suit everything that it is given. */

type ContextOf<Agent> = Agent extends { readonly $types?: { readonly context: infer C } } ? C : never;
type OutputOf<Agent> = Agent extends { readonly $types?: { readonly output: infer O } } ? O : never;
type Instance<T> = T extends abstract new (...args: never[]) => infer I ? I : T;

/* Each need is wrapped as `(context: C) => void`, so that a union of them infers as the intersection. */
type ParameterNeed<P> = 0 extends 1 & P
  ? never
  : P extends { readonly context: infer C; readonly runId: string }
    ? 0 extends 1 & C
      ? never
      : (context: C) => void
    : never;
type FunctionNeeds<F> = F extends (...args: infer A) => unknown
  ? { [Index in keyof A]-?: ParameterNeed<A[Index]> }[number]
  : never;
type MemberNeeds<T> = T extends unknown ? { [Member in keyof T]-?: FunctionNeeds<T[Member]> }[keyof T] : never;
type AgentNeeds<Agent> = Agent extends unknown ? (context: ContextOf<Agent>) => void : never;

type Option<Options, Name extends string> = Name extends keyof Options ? NonNullable<Options[Name]> : never;
type Entry<List> = List extends readonly (infer E)[] ? E : List extends () => readonly (infer E)[] ? E : never;
type ToolsetIn<E> = E extends Skills<infer Toolset> ? Toolset : E;
type AgentIn<E> = Instance<E extends { readonly agent: infer A } ? A : E>;
type Guardrail<Options> = Entry<Option<Option<Options, 'guardrails'>, 'input' | 'output' | 'tool'>>;
type Targets<Options, Name extends string> = AgentIn<Entry<Option<Options, Name>>>;

type Needs<Options> =
  | MemberNeeds<Instance<ToolsetIn<Entry<Option<Options, 'toolsets' | 'tools'>>> | Guardrail<Options>>>
  | FunctionNeeds<Guardrail<Options>>
  | AgentNeeds<Targets<Options, 'handoffs' | 'delegates'>>;
type Needed<Options> = [Needs<Options>] extends [(context: infer C) => void] ? C : unknown;

/** `unknown` if the agent suits its options. Otherwise a type that the class lacks, whose key says what is wrong. */
export type Fits<Agent, Options> = [ContextOf<Agent>] extends [Needed<Options>]
  ? [OutputOf<Targets<Options, 'handoffs'>>] extends [OutputOf<Agent>]
    ? unknown
    : { "A handoff's output does not fit this agent's": OutputOf<Targets<Options, 'handoffs'>> }
  : { "The agent's context lacks what its tools, guardrails, handoffs or delegates need": Needed<Options> };
