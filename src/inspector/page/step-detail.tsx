import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { CacheBreak } from '../../app/cache-watch';
import { type Item, textOf } from '../../core/items';
import { dollars } from '../dollars';
import { Artifacts } from './artifacts';
import { type LiveRun, useAsk } from './client';
import { Block, duration, Explanation, Facts, Figures, Json, number, Problem, Section, TextSection } from './parts';
import { titleOf } from './steps';
import type { ModelStep, NoteStep, Step } from './timeline';
import { ToolDetail } from './tool-detail';

const SHOWN_ITEMS = 30;

interface Props<S> {
  readonly live: LiveRun;
  readonly step: S;
}

function factsOf(step: Step): (string | undefined)[] {
  const took = step.end === undefined ? undefined : duration(step.end - step.start);
  if (step.kind === 'model') return [`Turn ${step.turn}`, step.reply?.model ?? step.request?.model, took];
  return step.kind === 'tool' ? [`Called by ${step.agent}`, took] : [step.agent];
}

export function StepDetail({ live, step, cacheBreak }: Props<Step> & { cacheBreak?: CacheBreak }): JSX.Element {
  return (
    <>
      <header class="heading">
        <h2>{titleOf(step)}</h2>
        <Facts>{factsOf(step)}</Facts>
      </header>
      <Explanation blame={step.blame} />
      {cacheBreak && <CacheNotice {...cacheBreak} />}
      {step.kind === 'model' ? (
        <ModelDetail live={live} step={step} />
      ) : step.kind === 'tool' ? (
        <ToolDetail live={live} step={step} />
      ) : (
        <NoteDetail live={live} step={step} />
      )}
    </>
  );
}

function NoteDetail({ live, step: { kind, text, artifacts } }: Props<NoteStep>): JSX.Element {
  const error = kind === 'failed' && live.errors[''];
  return (
    <>
      {text && <Block prose text={text} />}
      <TextSection title="Stack and causes" text={error} />
      {kind === 'failed' && !text && (
        <p class="faint">The error went to the run's caller. Its message is stored only by a runner with debug on.</p>
      )}
      <Artifacts runId={live.run.runId} names={artifacts} />
    </>
  );
}

function CacheNotice({ instructions, tools, tokens, cost }: CacheBreak): JSX.Element {
  const changes = tools && [...tools.added.map((name) => `+ ${name}`), ...tools.removed.map((name) => `− ${name}`)];
  return (
    <>
      <p class="notice warn">
        This request does not start as the last one did, so the provider cannot use its cache.{' '}
        {tokens
          ? `About ${number(tokens)} tokens were read anew${cost ? `, for ${dollars(cost)} more` : ''}.`
          : 'Nothing was lost this time, but in a longer conversation it would be.'}
      </p>
      {instructions && (
        <TextSection title="The instructions changed" text={`− ${instructions.before}\n+ ${instructions.after}`} />
      )}
      {changes && (
        <TextSection
          title="The tool list changed"
          text={changes.join('\n') || 'The same tools are in another order.'}
        />
      )}
    </>
  );
}

function ModelDetail({ live, step: { request, reply, position, thread, end } }: Props<ModelStep>): JSX.Element {
  const draft = end === undefined ? live.drafts[thread] : undefined;
  const reasoning = (reply?.reasoning ?? draft?.reasoning) || undefined;
  return (
    <>
      {reply && (
        <Figures
          of={{
            Input: number(reply.usage.inputTokens),
            Cached: number(reply.usage.cachedTokens),
            Output: number(reply.usage.outputTokens),
            Reasoning: number(reply.usage.reasoningTokens),
            Cost: dollars(reply.cost),
          }}
        />
      )}
      <TextSection title="Reasoning" as="prose" text={reasoning} />
      <Section title="Reply">
        {reply ? (
          <Message item={reply.item} />
        ) : (
          <Block prose text={end === undefined ? draft?.text || draft?.calls || '…' : 'None was kept.'} />
        )}
        {reply?.hostedCalls?.map((call) => (
          <Json text={JSON.stringify(call)} />
        ))}
      </Section>
      <Section title="Sent: instructions">
        {request ? (
          <Block prose text={request.instructions} />
        ) : (
          <p class="faint">Instructions and the tool list are kept only for runs under toolhand dev.</p>
        )}
      </Section>
      {!!request?.tools.length && (
        <Section title="Sent: tools">
          <p class="chips">
            {request.tools.map((name) => (
              <code>{name}</code>
            ))}
          </p>
        </Section>
      )}
      {position >= 0 && (
        <Section title="Sent: history">
          <History runId={live.run.runId} position={position} />
        </Section>
      )}
    </>
  );
}

function History(place: { runId: string; position: number }): JSX.Element {
  const { value: items = [], error } = useAsk('history', place);
  const [isWhole, setWhole] = useState(false);
  const from = isWhole ? 0 : Math.max(0, items.length - SHOWN_ITEMS);
  return (
    <div class="history">
      <Problem error={error} />
      {from > 0 && (
        <button class="link" onClick={() => setWhole(true)}>
          Show {number(from)} earlier items
        </button>
      )}
      {items.slice(from).map((item, index) => (
        <Message key={from + index} item={item} />
      ))}
    </div>
  );
}

function Message({ item }: { item: Item }): JSX.Element {
  const calls = (item.role === 'assistant' && item.calls) || [];
  const text = textOf(item);
  return (
    <div class={`item ${item.role}`}>
      <span class="role">{item.role}</span>
      {(text || !calls.length) && <Block prose={item.role !== 'tool'} text={text} />}
      {calls.map((call) => (
        <Block text={`${call.name} ${call.arguments}`} />
      ))}
    </div>
  );
}
