import { type ReactNode, useEffect, useState } from 'react';
import type { WebDeskData } from './chat';
import { request } from './request';

interface Waiting {
  runId: string;
  callId: string;
  userId: string;
  details: WebDeskData['approval-details']['details'];
}

export function Staff(): ReactNode {
  const [waiting, setWaiting] = useState<Waiting[]>();
  /** A decided row stays in its place, so that no other refund moves under the pointer. */
  const [outcomes, setOutcomes] = useState<Record<string, string>>({});
  const [error, setError] = useState<string>();

  async function load(): Promise<void> {
    try {
      setWaiting(await (await request('GET', '/api/staff')).json());
      setError(undefined);
    } catch (failure) {
      setError(String(failure));
    }
  }
  useEffect(() => void load(), []);

  async function decide({ runId, callId }: Waiting, approved: boolean): Promise<void> {
    try {
      await request('POST', '/api/staff', { runId, callId, approved });
      setOutcomes((known) => ({ ...known, [callId]: approved ? 'Approved' : 'Rejected' }));
    } catch (failure) {
      setError(String(failure));
    }
  }

  return (
    <div className="staff messages">
      <h1>Refunds to review</h1>
      <button onClick={load}>Refresh</button>
      {waiting?.length === 0 && <p>Nothing waits.</p>}
      {waiting?.map((call) => (
        <section key={call.callId} className="card approval" aria-label="Approval">
          <div>
            <h3>Customer {call.userId}</h3>
            Refund €{call.details.euros} for the {call.details.item}
          </div>
          {outcomes[call.callId] ?? (
            <>
              <button onClick={() => decide(call, false)}>Reject</button>
              <button className="primary" onClick={() => decide(call, true)}>
                Approve
              </button>
            </>
          )}
        </section>
      ))}
      {error && <p role="alert">{error}</p>}
    </div>
  );
}
