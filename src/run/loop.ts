import { ConfigError } from '../core/errors';
import type { Awaitable } from '../core/types';
import { activate, type ActiveAgent } from './active-agent';
import { answerWith } from './steps/answer';
import { decide, type Step } from '../log/decide';
import { around } from './hooks';
import { callModel } from './steps/model';
import type { Run } from './run';
import type { Thread } from '../log/thread';
import type { BoundTool, ToolDefinition } from '../tool/definition';
import { SCRIPT_TOOL } from './built-in-tools';
import { delegate } from './steps/delegation';
import { pinEdits } from './steps/edits';
import { RunHost } from './steps/host';
import { runScript } from './steps/script';
import { callTools } from './steps/tools';

type Work = Exclude<Step, { kind: 'stop' | 'pause' }>;

/**
 * The one loop. It steps a thread until it has an answer, must wait for a person, or is asked to yield. Every step
 * ends in events, so that it can be left and entered again at any point, by any process.
 * @param first The thread's agent, if the caller has built it.
 */
export async function drive(run: Run, thread: Thread, first?: ActiveAgent): Promise<void> {
  if (!thread.depth && run.logged?.asked) await pinEdits(run, thread);
  while (nextStep(run, thread)) {
    const agent = first?.definition.name === thread.agent ? first : await activate(run, thread);
    await (run.hooks.some((hook) => hook.aroundAgent) ? hooked(agent) : takeSteps(agent));
    run.cancellation.throwIfAborted();
  }
}

/** The steps of one agent, up to a handoff. */
async function takeSteps(agent: ActiveAgent): Promise<void> {
  const { run, thread, definition } = agent;
  for (let step; thread.agent === definition.name && (step = nextStep(run, thread));) {
    const resting = run.rest();
    if (resting) await resting;
    run.cancellation.throwIfAborted();
    await take(agent, step);
  }
}

function nextStep(run: Run, thread: Thread): Work | undefined {
  const step = decide(thread);
  return step.kind === 'stop' || step.kind === 'pause' || run.shouldYield() ? undefined : step;
}

function take(agent: ActiveAgent, step: Work): Awaitable<void> {
  switch (step.kind) {
    case 'callModel':
      return callModel(agent);
    case 'callTools':
      return callTools(agent, step.calls, new RunHost(agent, (tool) => conductorOf(agent, tool)));
    case 'handOff':
      return agent.run.append(agent.thread, { type: 'handoff', to: step.to });
    case 'endSideRun':
      return agent.run.append(agent.thread, { type: 'run_finished', output: '' });
    case 'answer':
      return answerWith(agent, step.text);
  }
}

/** How a tool that is made of other calls runs. */
function conductorOf(agent: ActiveAgent, { name }: ToolDefinition): BoundTool['conduct'] {
  const target = agent.catalog.delegates.get(name);
  if (target)
    return (call, args, hooked) =>
      delegate(agent, { call, target, input: (args as { input: string }).input, drive, hooked });
  if (name !== SCRIPT_TOOL) return undefined;
  return (call, args, hooked) => runScript(agent, call, (args as { code: string }).code, hooked);
}

/** A hook can watch an agent's steps, but neither skip them nor swallow their failure. */
async function hooked(agent: ActiveAgent): Promise<void> {
  const { run, model, ctx } = agent;
  let work: Promise<void> | undefined;
  try {
    await run.cancellation.race(around(run.hooks, 'aroundAgent', { model }, ctx, () => (work ??= takeSteps(agent))));
  } finally {
    await work;
  }
  if (!work) throw new ConfigError('An aroundAgent hook must call next.');
}
