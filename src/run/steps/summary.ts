import { ModelError, StoreError, ToolhandError } from '../../core/errors';
import { type Item, textOf } from '../../core/items';
import { memo } from '../../core/memo';
import { say } from '../../core/prompts';
import { slice } from '../../core/text';
import type { Thread } from '../../log/thread';
import type { Model } from '../../model/model';
import { BYTES_PER_TOKEN } from '../../model/stream-meter';
import type { ActiveAgent } from '../active-agent';
import { brokenBudget } from '../budgets';
import { RunError } from '../result';
import type { Run } from '../run';
import { send } from './request';

const SMALLEST_PIECE = 1_000;

/** The threads whose summary has failed in a run. The next run tries again. */
const failedIn = memo((_run: Run) => new WeakSet<Thread>());

/**
 * The items that replace `past`. Returns `undefined` if the summary failed.
 * @param pieceSize How many characters the summary model is given at a time.
 */
export async function summaryOf(
  agent: ActiveAgent,
  past: readonly Item[],
  pieceSize: number,
): Promise<Item[] | undefined> {
  const { run, thread } = agent;
  const { history: { strategy, model } = {}, prices } = run.services.options;
  if (strategy === 'window') return [];
  if (failedIn(run).has(thread)) return undefined;
  try {
    const writer = model ? run.services.model(model) : agent.model;
    const whole = transcript(past);
    // Half of what is left of a budget is kept for the answer.
    const inputTokens = 2 * Math.ceil(whole.length / BYTES_PER_TOKEN);
    if (brokenBudget(run.logged!, { model: writer, inputTokens, unlogged: [] }, prices)) {
      throw new ToolhandError("The history was not summarised, since that would take most of the run's budget.");
    }
    const text = await summarise(agent, writer, whole, Math.max(Math.floor(pieceSize), SMALLEST_PIECE));
    return [{ role: 'user', content: say.summary(text), note: 'summary' }];
  } catch (error) {
    if (run.cancellation.aborted || error instanceof StoreError) throw error;
    run.report(error);
    failedIn(run).add(thread);
    return undefined;
  }
}

function transcript(items: readonly Item[]): string {
  const lines = items.map((item) => {
    const calls = (item.role === 'assistant' && item.calls) || [];
    return [`${item.role}: ${textOf(item)}`, ...calls.map((call) => `(calls ${call.name} ${call.arguments})`)].join(
      '\n',
    );
  });
  return lines.join('\n');
}

/** Reads the transcript in pieces that the model can take, and carries the summary from each to the next. */
async function summarise(agent: ActiveAgent, model: Model, whole: string, size: number): Promise<string> {
  let text = '';
  for (let offset = 0; offset < whole.length;) {
    const piece = slice(whole, offset, size);
    const items = [{ role: 'user', content: text ? `${say.summary(text)}\n\n${piece}` : piece } as const];
    try {
      const { reply, bill } = await send(agent, model, {
        instructions: say.summarise,
        items,
        tools: [],
        hostedTools: [],
        settings: {},
      });
      await agent.run.append(agent.thread, { type: 'summary_written', ...bill });
      if (reply.finish !== 'stop' || !reply.text.trim()) {
        throw new RunError('model', 'The history is too long, and the model gave no whole summary of it.');
      }
      text = reply.text;
      offset += piece.length;
    } catch (error) {
      if (!(error instanceof ModelError && error.contextTooLong) || piece.length <= SMALLEST_PIECE) throw error;
      size = piece.length >> 1;
    }
  }
  return text;
}
