import type { IncomingMessage, ServerResponse } from 'node:http';
import { json } from 'node:stream/consumers';
import { DecisionError, type Runner } from 'toolhand';
import { z } from 'zod';
import { Customer, WebDesk } from './shop';

const Decision = z.object({ runId: z.string(), callId: z.string(), approved: z.boolean() });

/** GET lists the calls that wait for the staff, and POST decides one. Check that the caller is staff before this. */
export async function serveStaff(runner: Runner, request: IncomingMessage, response: ServerResponse): Promise<void> {
  if (request.method === 'GET') {
    const waiting = (await runner.runs.approvals()).filter(({ from }) => from === 'app');
    const rows = waiting.map(({ runId, callId, userId, details }) => ({ runId, callId, userId, details }));
    return void response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(rows));
  }
  // Another site's form cannot send this content type.
  const isJson = request.headers['content-type'] === 'application/json';
  const { data } = Decision.safeParse(isJson && (await json(request).catch(() => undefined)));
  if (!data) return void response.writeHead(400).end('Send { runId, callId, approved } as JSON.');
  const decision = data.approved ? { approve: [data.callId] } : { reject: [data.callId] };
  try {
    await runner.resumeStart(WebDesk, data.runId, { ...decision, by: 'staff', context: new Customer() });
    response.writeHead(204).end();
  } catch (error) {
    if (!(error instanceof DecisionError)) throw error;
    response.writeHead(409).end(error.message);
  }
}
