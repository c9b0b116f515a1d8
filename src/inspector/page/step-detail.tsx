import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { Item } from '../../core/items';
import { Approval } from './approval';
import { ask, type LiveRun, useAction, useLoad } from './client';
import { Badge, Block, duration, Explanation, Json, line, number, Problem, Section } from './parts';
import { isWaiting, type ModelStep, type Step, textOfItem, type ToolStep } from './timeline';

const SHOWN_ITEMS = 30;

interface Props<S> {
  readonly live: LiveRun;
  readonly step: S;
}

export function titleOf(step: Step): string {
  return step.kind === 'model' ? step.agent : step.kind === 'tool' ? line(step.name) : step.title;
}

function factsOf(step: Step): (string | undefined)[] {
  const took = step.end === undefined ? undefined : duration(step.end - step.start);
  if (step.kind === 'model') return [`Turn ${step.turn}`, step.request?.model, took];
  return step.kind === 'tool' ? [`Called by ${step.agent}`, took] : [step.agent];
}

export function StepDetail({ live, step }: Props<Step>): JSX.Element {
  return (
    <>
      <header class="heading">
        <h2>{titleOf(step)}</h2>
        <p class="faint">{factsOf(step).filter(Boolean).join(' · ')}</p>
      </header>
      <Explanation cause={step.failure} />
      {step.kind === 'model' ? (
        <ModelDetail live={live} step={step} />
      ) : step.kind === 'tool' ? (
        <ToolDetail live={live} step={step} />
      ) : (
        <>
          {step.text && <Block prose text={step.text} />}
          <Artifacts runId={live.run.runId} names={step.artifacts} />
        </>
      )}
    </>
  );
}

function ModelDetail({ live, step: { request, reply, position, thread, end } }: Props<ModelStep>): JSX.Element {
  const history = useLoad(() => ask('history', { runId: live.run.runId, position }), []);
  const { inputTokens, cachedTokens, outputTokens, reasoningTokens } = reply?.usage ?? {};
  const counts = { Input: inputTokens, Cached: cachedTokens, Output: outputTokens, Reasoning: reasoningTokens };
  return (
    <>
      {reply && (
        <dl class="figures">
          {Object.entries(counts).map(([name, count]) => (
            <div>
              <dt>{name}</dt>
              <dd>{number(count!)}</dd>
            </div>
          ))}
        </dl>
      )}
      <Section title="Reply">
        {reply ? (
          <Message item={reply.item} />
        ) : (
          <Block prose text={end === undefined ? (live.drafts[thread] ?? '…') : 'None was kept.'} />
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
      <Section title="Sent: history">
        <Problem error={history.error} />
        {history.value && <History items={history.value} />}
      </Section>
    </>
  );
}

function History({ items }: { items: readonly Item[] }): JSX.Element {
  const [from, setFrom] = useState(Math.max(0, items.length - SHOWN_ITEMS));
  return (
    <div class="history">
      {from > 0 && (
        <button class="link" onClick={() => setFrom(0)}>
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
  const text = textOfItem(item);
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

export function ToolDetail({ live, step }: Props<ToolStep>): JSX.Element {
  const { written, repaired, decision, result, callId } = step;
  const { runId, status } = live.run;
  const error = live.errors[callId];
  return (
    <>
      {isWaiting(step) && status === 'paused' && <Approval runId={runId} step={step} />}
      {decision && (
        <p>
          <Badge tone={decision.approved ? 'good' : 'warn'}>{decision.approved ? 'approved' : 'rejected'}</Badge>{' '}
          {line(decision.reason ?? '')}
        </p>
      )}
      <Section title={repaired ? 'Arguments as written' : 'Arguments'}>
        <Json text={written} />
      </Section>
      {repaired && (
        <Section title="Arguments after repair">
          <Json text={repaired} />
        </Section>
      )}
      {error && (
        <Section title="Error, hidden from the model">
          <Block text={error} />
        </Section>
      )}
      {result && (
        <Section title="What the model read">
          <Json text={result.output} />
        </Section>
      )}
      {result?.stateKeys && (
        <Section title="State changes">
          {result.stateKeys.map((key) => {
            const value = result.stateValues?.[key];
            return (
              <div class="item">
                <code>{line(key)}</code>
                {value ? (
                  <Json text={value} />
                ) : (
                  <p class="faint">{value === null ? 'Deleted.' : 'Changed. The value was not logged.'}</p>
                )}
              </div>
            );
          })}
        </Section>
      )}
      <Artifacts runId={runId} names={[...(result?.artifacts ?? []), ...(result?.overflow ? [result.overflow] : [])]} />
    </>
  );
}

function Artifacts({ runId, names = [] }: { runId: string; names?: readonly string[] }): JSX.Element | null {
  if (!names.length) return null;
  return (
    <Section title="Artifacts">
      {[...new Set(names)].map((name) => (
        <Artifact key={name} runId={runId} name={name} />
      ))}
    </Section>
  );
}

function Artifact({ runId, name }: { runId: string; name: string }): JSX.Element {
  const { error, act } = useAction();
  const [opened, setOpened] = useState<{ facts: string; text?: string; url: string }>();
  const open = async (): Promise<void> => {
    const { version, mimeType, size, base64 } = await ask('artifact', { runId, name });
    const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
    setOpened({
      facts: `Newest version (${version}) · ${mimeType} · ${number(size)} bytes`,
      text: bytes.includes(0) ? undefined : new TextDecoder().decode(bytes),
      // Never its own type, under which a browser might run it.
      url: URL.createObjectURL(new Blob([bytes], { type: 'application/octet-stream' })),
    });
  };
  return (
    <div class="item">
      <p>
        <code>{line(name)}</code>{' '}
        {opened ? (
          <a href={opened.url} download={name}>
            Download
          </a>
        ) : (
          <button class="link" onClick={() => act(open)}>
            Open
          </button>
        )}
      </p>
      {opened && <p class="faint">{line(opened.facts)}</p>}
      {opened?.text !== undefined && <Block text={opened.text} />}
      <Problem error={error} />
    </div>
  );
}
