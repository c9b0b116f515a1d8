import { ToolError } from '../../core/errors';
import type { EventBody } from '../../core/events';
import { nodeCrypto } from '../../core/ids';
import { say } from '../../core/prompts';
import { decide, openCalls } from '../../log/decide';
import { writesOf } from '../../log/ending';
import type { CallRecord, EventOf, Script, Thread } from '../../log/thread';
import { type Delivery, LIMITS, type Report } from '../../scripts/protocol';
import { type Outcome, PAUSED, type Paused } from '../../tool/outcome';
import type { ActiveAgent } from '../active-agent';
import { ScriptHost, TooMuchData } from './host';
import { failedWith, type Hooked, type Progress, runNested } from './nested';
import { callTools } from './tools';

type End = NonNullable<Report['end']>;

/**
 * Starts or continues a script. Its calls are a thread of the log, and go down the same path as a reply's. To continue,
 * it runs again from its start and is given the logged results in the logged order.
 */
export async function runScript(agent: ActiveAgent, call: CallRecord, code: string, hooked: Hooked): Promise<Outcome> {
  const { run, thread } = agent;
  const outcome = await runNested(run, hooked, async () => {
    if (!call.child) await run.append(thread, { type: 'script_started', callId: call.callId, seed: newSeed() });
    const child = call.child!;
    let end: End | Paused | undefined;
    while (!end) end = await play({ ...agent, thread: child }, child.script!, code);
    return 'kind' in end ? end : progressOf(end, child);
  });
  if (outcome.kind !== 'returned') return outcome;
  // The model sees the pictures and documents that the script passed on.
  const media = call.child
    ?.script!.results.flatMap((result) => result.media ?? [])
    .filter(({ name }) => outcome.output.includes(name));
  return media?.length ? { ...outcome, media } : outcome;
}

function newSeed(): string {
  return nodeCrypto().randomBytes(16).toString('hex');
}

/** Runs the script until it ends or pauses. Returns `undefined` if its thread was replaced, and it must be replayed. */
async function play(agent: ActiveAgent, script: Script, code: string): Promise<End | Paused | undefined> {
  const { run, thread, catalog } = agent;
  const { SandboxedScript } = require('../../scripts/sandbox') as typeof import('../../scripts/sandbox');
  const host = new ScriptHost(agent);
  // A replay gets more time, so that it does not fail on a slower machine.
  const ms = LIMITS.ms * (script.calls.length ? 3 : 1);
  const sandboxed = new SandboxedScript({
    code,
    toolNames: catalog.toolsets.flat().map(({ name }) => name),
    at: script.at,
    seed: script.seed,
    ms,
  });
  try {
    for (let made = 0, delivered = 0; ;) {
      // A replay takes one step, so the script gets further even if its thread is ended after each.
      const deliveries = script.results.slice(delivered).map(deliveryOf);
      const report = await run.cancellation.race(sandboxed.step(deliveries));
      if (!report) return undefined;
      const { calls, end, unhandled } = report;
      if (end?.error !== undefined) return end;
      delivered += deliveries.length;
      const fresh = unlogged(thread, calls, made);
      if (!fresh) return { error: say.scriptDiffers };
      made += calls.length;
      if (fresh.length) await run.append(thread, ...fresh);
      if (made < script.calls.length) return { error: say.scriptDiffers };

      // As in Node, work that the script did not await goes on after it has returned.
      const open = openCalls(thread);
      if (!open.length) return { ...end, error: unhandled ?? (end ? undefined : say.scriptStuck) };
      await callTools(agent, open, host);
      const isStalled = decide(thread).kind === 'pause' && delivered === script.results.length;
      if (isStalled || run.shouldYield()) return PAUSED;
      run.cancellation.throwIfAborted();
    }
  } catch (error) {
    if (error instanceof TooMuchData) return { error: say.scriptTooGreedy };
    throw error;
  } finally {
    sandboxed.dispose();
  }
}

/** Events for the calls that are not logged yet. Returns `undefined` if a replayed call differs from the logged one. */
function unlogged({ script, delegateCallId }: Thread, calls: Report['calls'], from: number): EventBody[] | undefined {
  const events = calls.map(([name, json], index) => {
    const callId = `${delegateCallId}.${from + index + 1}`;
    return { type: 'script_called', callId, toolName: name.slice(0, 100), arguments: json } as const;
  });
  const logged = script!.calls.slice(from, from + calls.length);
  const isSame = logged.every(
    ({ toolName, arguments: json }, index) => toolName === events[index]!.toolName && json === events[index]!.arguments,
  );
  return isSame && from + calls.length <= LIMITS.calls ? events.slice(logged.length) : undefined;
}

function deliveryOf({ callId, output, failure, returns, at }: EventOf<'tool_finished'>): Delivery {
  const index = Number(callId.slice(callId.lastIndexOf('.') + 1)) - 1;
  return { index, kind: failure ? 'failure' : (returns ?? 'nothing'), text: output, at };
}

/** The script's result for the model. A failure includes the line, and the changes that were already made. */
function progressOf({ json, error, log }: End, thread: Thread): Progress {
  const edits = [...thread.calls.values()].filter(({ decision, result }) => decision?.edited && result);
  const notes = [
    log ? say.scriptLog(log) : [],
    edits.map(({ toolName, written }) => `${toolName}: ${say.edited(written)}`),
  ].flat();
  if (error === undefined) {
    const value: unknown = json === undefined ? undefined : JSON.parse(json);
    return { kind: 'finished', value: notes.length ? [json ?? say.done, ...notes].join('\n') : value };
  }
  const skipped = openCalls(thread).flatMap(({ started, toolName }) => (started ? [] : toolName));
  if (skipped.length) notes.push(say.scriptSkipped(skipped));
  const line = /\bscript:(\d+)/.exec(error)?.[1];
  const message = error.replace(/\n\s+at .*/s, '').trim();
  const limit = {
    'InternalError: interrupted': say.scriptTooSlow(LIMITS.ms),
    'InternalError: out of memory': say.scriptTooLarge,
  }[message];
  const lines = [say.scriptFailed(line, limit ?? message), say.scriptWrites(writesOf(thread)), ...notes];
  return failedWith(new ToolError(lines.join('\n')));
}
