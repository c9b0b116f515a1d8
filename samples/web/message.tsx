import type { UseChatHelpers } from '@ai-sdk/react';
import { getToolName, isStaticToolUIPart, type ToolUIPart, type UIMessage } from 'ai';
import type { ReactNode } from 'react';

export type ChatMessage = UIMessage<{ status: string }, { question: { text: string; choices: string[] } }>;

interface Props {
  message: ChatMessage;
  chat: UseChatHelpers<ChatMessage>;
}

const STATES: Partial<Record<ToolUIPart['state'], string>> = {
  'output-available': 'done',
  'output-error': 'failed',
  'output-denied': 'declined',
};

export function Message({ message, chat }: Props): ReactNode {
  return (
    <article className={message.role}>
      {message.parts.map((part, index) => {
        if (part.type === 'text') return <p key={index}>{part.text}</p>;
        if (isStaticToolUIPart(part)) return <Call key={index} part={part} message={message} chat={chat} />;
        if (part.type === 'file') return <Chart key={index} url={part.url} message={message} />;
      })}
      {message.metadata?.status === 'stopped' && <small>Stopped</small>}
    </article>
  );
}

function Call({ part, message, chat }: Props & { part: ToolUIPart }): ReactNode {
  const { toolCallId } = part;
  const tool = getToolName(part);
  // A new message declines whatever was waiting.
  const isCurrent = message.id === chat.messages.at(-1)?.id;
  const question = message.parts
    .filter((one) => one.type === 'data-question')
    .find(({ id }) => id === toolCallId)?.data;

  if (isCurrent && part.state === 'approval-requested') {
    const listed = Object.entries(part.input as object).map(([name, value]) => `${name}: ${JSON.stringify(value)}`);
    const decide = (approved: boolean): unknown => chat.addToolApprovalResponse({ id: part.approval.id, approved });
    return (
      <section className="card approval" aria-label="Approval">
        <div>
          <h3>Needs approval</h3>
          <code>
            {tool}({listed.join(', ')})
          </code>
        </div>
        <button onClick={() => decide(false)}>Decline</button>
        <button className="primary" onClick={() => decide(true)}>
          Approve
        </button>
      </section>
    );
  }
  if (question) {
    return (
      <section className="card" aria-label="Question">
        <div>{question.text}</div>
        {question.choices.map((output) => (
          <button
            key={output}
            aria-pressed={part.output === output}
            disabled={!isCurrent || part.state !== 'input-available'}
            onClick={() => chat.addToolOutput({ tool, toolCallId, output })}
          >
            {output}
          </button>
        ))}
      </section>
    );
  }
  const state = STATES[part.state] ?? (isCurrent ? 'working' : 'declined');
  return (
    <div className={`call ${state}`}>
      <code>{tool}</code> {state}
    </div>
  );
}

function Chart({ url, message }: { url: string; message: ChatMessage }): ReactNode {
  const call = message.parts.filter(isStaticToolUIPart).find(({ type }) => type === 'tool-chartSpending');
  const months = Object.entries((call?.output as { euros: Record<string, number> } | undefined)?.euros ?? {});
  return (
    <figure>
      <img src={url} alt="Spending by month" width={840} height={180} />
      <figcaption>
        {months.map(([month, euros]) => (
          <span key={month}>
            {month} <b>€{euros}</b>
          </span>
        ))}
      </figcaption>
    </figure>
  );
}
