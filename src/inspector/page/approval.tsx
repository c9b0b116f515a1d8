import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { ask, useAction } from './client';
import { Json, Problem } from './parts';
import type { ToolStep } from './timeline';

export function Approval({ runId, step: { callId, name, approval } }: { runId: string; step: ToolStep }): JSX.Element {
  const { busy, error, act } = useAction();
  const [reason, setReason] = useState('');
  const decide = (approved: boolean): void => act(() => ask('decide', { runId, callId, approved, reason }));
  return (
    <div class="approval">
      <p>
        <code>{name}</code> needs approval for these arguments
      </p>
      <Json text={JSON.stringify(approval!.arguments)} />
      <div class="actions">
        <button class="button primary" disabled={busy} onClick={() => decide(true)}>
          Approve
        </button>
        <button class="button" disabled={busy} onClick={() => decide(false)}>
          Reject
        </button>
        <input
          aria-label="Reason for a rejection"
          placeholder="Reason, which the model reads"
          value={reason}
          onInput={(event) => setReason(event.currentTarget.value)}
        />
      </div>
      <Problem error={error} />
    </div>
  );
}
