/* toolhand's own source has no build step, so these agents and tools are given their types by hand. */
import { Agent, type AgentClass, type AgentOptions, BaseAgent } from '../agent/agent';
import { ToolError } from '../core/errors';
import { type Field, STAMP, type Stamp, type TypeNode } from '../core/metadata';
import { shapeOf } from '../schema/type-shape';
import { define, type ToolBehaviour } from '../tool/definition';
import { type FunctionTool, functionTool } from '../tool/function-tool';
import { image } from '../tool/media';

/** A PNG of 64 by 64 pixels, all green. */
export const GREEN_PNG =
  'iVBORw0KGgoAAAANSUhEUgAAAEAAAABACAIAAAAlC+aJAAAATElEQVR42u3PQQkAAAgAsesfxZRG8C0MVmA1/SYgICAgICAgICAgICAgICAgICAgICAgICAgICAgICAgICAgICAgICAgICAgICAgcFk2DaCX2X5IcQAAAABJRU5ErkJggg==';

const CITY: Field = { name: 'city', type: { kind: 'string' } };
const BRIEFLY = 'Answer in one short sentence.';
const WITH_TOOLS = 'Answer by calling the tools.';

function agent(stamp: Stamp, options: AgentOptions): AgentClass {
  class ProbeAgent extends BaseAgent {}
  Object.defineProperty(ProbeAgent, STAMP, { value: () => stamp });
  Agent<AgentOptions>(options)(ProbeAgent as never);
  return ProbeAgent;
}

function cityTool(
  name: string,
  description: string,
  execute: (city: string) => unknown,
  behaviour: ToolBehaviour = {},
): FunctionTool {
  const shape = shapeOf({ type: { kind: 'object', fields: [CITY] } });
  const run = (_target: unknown, args: unknown): unknown => execute((args as { city: string }).city);
  return functionTool({
    definition: define({ name, description, behaviour, origin: name, shape, run }),
    target: undefined,
  });
}

const getTemperature = cityTool('getTemperature', 'Get the temperature in a city.', (city) => {
  if (/atlantis/i.test(city)) throw new ToolError('There is no such city. Tell the user so.');
  return `It is ${/lima/i.test(city) ? 23 : 17} degrees in ${city}.`;
});
const getFlag = cityTool('getFlag', "Get a picture of a city's flag.", () => image(Buffer.from(GREEN_PNG, 'base64')));
const getTide = cityTool('getTide', 'Get the time of high tide in a city.', () => 'High tide is at 4:52.', {
  deferred: true,
});

/** It has an optional field, which strict mode does not allow as it is. */
const REPORT: TypeNode = {
  kind: 'object',
  fields: [
    CITY,
    { name: 'degrees', type: { kind: 'integer' } },
    { name: 'note', type: { kind: 'string' }, optional: true },
  ],
};

export const Talker = agent({ name: 'Talker' }, { instructions: BRIEFLY });
export const Forecaster = agent({ name: 'Forecaster' }, { instructions: WITH_TOOLS, tools: [getTemperature] });
export const Viewer = agent({ name: 'Viewer' }, { instructions: WITH_TOOLS, tools: [getFlag] });
export const Searcher = agent({ name: 'Searcher' }, { instructions: WITH_TOOLS, tools: [getTide] });
export const Reporter = agent(
  { name: 'Reporter', output: { type: REPORT } },
  { instructions: 'Look up the temperature, and then report it.', tools: [getTemperature] },
);
export const Billing = agent(
  { name: 'Billing', description: 'Answers questions about invoices.' },
  { instructions: BRIEFLY },
);
export const Router = agent({ name: 'Router' }, { instructions: WITH_TOOLS, handoffs: () => [Billing] });

/** An agent with instructions that are long enough to cache. They list lockers, at about ten tokens each. */
export function porter(lockers: number): AgentClass {
  const lines = Array.from({ length: lockers }, (_, at) => `Locker ${at + 1} holds parcel ${1000 + at * 7}.`);
  return agent({ name: 'Porter' }, { instructions: [BRIEFLY, ...lines].join('\n') });
}
