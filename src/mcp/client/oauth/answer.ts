import type { EventBody } from '../../../core/events';
import { amend } from '../../../run/line/turn';
import type { Services } from '../../../run/services';
import { sayOfMcp } from '../../prompts';
import type { SignIn } from './oauth';

/** Answers or dismisses the question that held a sign-in's link, if it still waits. Nothing is run here. */
export async function answerSignIn(services: Services, { runId, callId }: SignIn, isGranted: boolean): Promise<void> {
  const record = await services.store.getRun(runId);
  if (!record?.questions?.some((question) => question.callId === callId)) return;
  const answer: EventBody = isGranted
    ? { type: 'question_answered', callId, value: sayOfMcp.signedIn }
    : { type: 'approval_decided', callId, approved: false, reason: sayOfMcp.signInDenied };
  await amend(services, record, async (journal, { status, questions }) => {
    if (status !== 'paused' || !questions?.some((question) => question.callId === callId)) return;
    const { conversation } = journal;
    const bodies: EventBody[] = [answer, { type: 'run_resumed' }];
    await journal.append(bodies.map((body) => conversation.locate(conversation.main, body)));
  });
}
