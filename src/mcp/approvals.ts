import { createHash, randomUUID } from 'node:crypto';
import type { InputRequiredResult, ServerContext } from '@modelcontextprotocol/server';
import { serverSdk } from './sdk';

const LIFETIME_MS = 600_000;
const MAX_OPEN = 10_000;

export interface Question {
  readonly userId: string | undefined;
  readonly toolName: string;
  readonly arguments: string;
}

/**
 * The approvals that a server has asked its clients' users for. A client answers by sending the call again with the
 * question's id. An answer counts once, and only for the user, tool and arguments that were shown.
 */
export class Approvals {
  private readonly open = new Map<string, { readonly digest: string; readonly expires: number }>();

  ask(question: Question): InputRequiredResult {
    const { inputRequired } = serverSdk();
    const id = randomUUID();
    this.open.set(id, { digest: digestOf(question), expires: Date.now() + LIFETIME_MS });
    if (this.open.size > MAX_OPEN) this.open.delete(this.open.keys().next().value!);
    const approval = inputRequired.elicit({
      message: `Run ${question.toolName} with these arguments?\n${question.arguments}`,
      requestedSchema: {
        type: 'object',
        properties: { approve: { type: 'boolean', title: 'Approve' } },
        required: ['approve'],
      },
    });
    return inputRequired({ inputRequests: { approval }, requestState: id });
  }

  /** `undefined` if the request carries no answer that counts. */
  take(question: Question, { mcpReq }: ServerContext): boolean | undefined {
    const id = mcpReq.requestState<string>() ?? '';
    const asked = this.open.get(id);
    if (!asked || asked.digest !== digestOf(question) || !mcpReq.inputResponses?.approval) return undefined;
    this.open.delete(id);
    if (asked.expires < Date.now()) return undefined;
    return serverSdk().acceptedContent(mcpReq.inputResponses, 'approval')?.approve === true;
  }
}

function digestOf(question: Question): string {
  return createHash('sha256').update(JSON.stringify(question)).digest('base64');
}
