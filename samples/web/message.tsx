import { type FileUIPart, getToolName, isStaticToolUIPart, type ToolUIPart } from 'ai';
import type { ReactNode } from 'react';
import type { AgentChat } from 'toolhand/react';
import type { WebDeskMessage, WebDeskTools } from './chat';

interface Props {
  message: WebDeskMessage;
  chat: AgentChat<WebDeskMessage>;
}

const REMEDIES = ['refund', 'replacement'] as const;
const CALL_STATES: Partial<Record<ToolUIPart['state'], string>> = {
  'output-available': 'done',
  'output-error': 'failed',
  'output-denied': 'declined',
};
const STAFF_STATES = {
  waiting: 'waits for our staff',
  approved: 'approved by our staff',
  rejected: 'turned down by our staff',
  lapsed: 'lapsed',
};

export function Message({ message, chat, onEdit }: Props & { onEdit(): void }): ReactNode {
  const { id, role, parts, metadata } = message;
  const spending = parts.find((part) => part.type === 'tool-chartSpending')?.output?.euros;
  return (
    <article className={role}>
      {parts.map((part, index) => {
        if (part.type === 'text') return <p key={index}>{part.text}</p>;
        if (isStaticToolUIPart<WebDeskTools>(part))
          return <Call key={index} part={part} message={message} chat={chat} />;
        if (part.type !== 'file') return null;
        return spending ? <Chart key={index} url={part.url} euros={spending} /> : <Attachment key={index} {...part} />;
      })}
      <footer>
        {metadata?.status === 'queued' && <small>Queued</small>}
        {metadata?.status === 'stopped' && <small>Stopped</small>}
        {metadata?.status === 'failed' && <small className="warning">This answer broke off ({metadata.code}).</small>}
        {metadata?.status === 'unsent' && (
          <>
            <small className="warning">Not sent</small>
            <button onClick={() => chat.resend(id)}>Send again</button>
            <button onClick={() => chat.discard(id)}>Discard</button>
          </>
        )}
        {role === 'user' && <button onClick={onEdit}>Edit</button>}
      </footer>
    </article>
  );
}

function Call({ part, message, chat }: Props & { part: ToolUIPart<WebDeskTools> }): ReactNode {
  const { toolCallId } = part;
  const own = message.parts.filter((one) => 'id' in one && one.id === toolCallId);
  const question = own.find((one) => one.type === 'data-question')?.data;
  const refund = own.find((one) => one.type === 'data-approval-details')?.data.details;
  const staff = own.find((one) => one.type === 'data-approval')?.data.status;

  if (refund && part.state === 'approval-requested') {
    const decide = (approved: boolean): unknown => chat.addToolApprovalResponse({ id: part.approval.id, approved });
    return (
      <section className="card approval" aria-label="Approval">
        <div>
          <h3>Please confirm</h3>
          Refund €{refund.euros} for the {refund.item}
        </div>
        <button onClick={() => decide(false)}>Decline</button>
        <button className="primary" onClick={() => decide(true)}>
          Approve
        </button>
      </section>
    );
  }
  if (question && part.type === 'tool-chooseRemedy') {
    return (
      <section className="card" aria-label="Question">
        <div>{question.text}</div>
        {REMEDIES.map((output) => (
          <button
            key={output}
            aria-pressed={part.output === output}
            disabled={part.state !== 'input-available'}
            onClick={() => chat.addToolOutput({ tool: 'chooseRemedy', toolCallId, output })}
          >
            {output}
          </button>
        ))}
      </section>
    );
  }
  const state = CALL_STATES[part.state] ?? 'working';
  return (
    <div className={`call ${state}`}>
      <code>{getToolName(part)}</code> {staff ? STAFF_STATES[staff] : state}
    </div>
  );
}

function Attachment({ url, filename = 'File', mediaType }: FileUIPart): ReactNode {
  if (mediaType.startsWith('image/')) return <img className="attachment" src={url} alt={filename} />;
  return (
    <a className="attachment" href={url} download={filename}>
      {filename}
    </a>
  );
}

function Chart({ url, euros }: { url: string; euros: Record<string, number> }): ReactNode {
  return (
    <figure>
      <img src={url} alt="Spending by month" width={840} height={180} />
      <figcaption>
        {Object.entries(euros).map(([month, spent]) => (
          <span key={month}>
            {month} <b>€{spent}</b>
          </span>
        ))}
      </figcaption>
    </figure>
  );
}
