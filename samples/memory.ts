import { randomUUID } from 'node:crypto';
import { Agent, BaseAgent, MemoryTools, Runner } from 'toolhand';
import { call } from 'toolhand/testing';
import { main, modelOr, promptsOr, show } from './support/demo';

/** Suggests meals. */
@Agent({
  toolsets: [MemoryTools],
  instructions:
    'You suggest meals. Save what users tell you about their diet, and recall your notes before you suggest.',
})
export class Cook extends BaseAgent {}

// Run this twice. Each process has a new conversation, and the notes last in .toolhand/.
main(module, async () => {
  const userId = 'sam';
  await using archive = new Runner();
  const firstVisit = (await archive.sessions.list({ userId })).length === 0;

  const model = modelOr(
    firstVisit
      ? [call('saveNote', { topic: 'allergies', text: 'Allergic to peanuts' }), 'Noted.']
      : [call('recallNotes'), 'Try a lentil curry, with no peanuts.'],
  );
  await using runner = new Runner({ model });
  for (const prompt of promptsOr(firstVisit ? 'I am allergic to peanuts.' : 'What should I cook tonight?')) {
    await show(runner.stream(Cook, prompt, { session: { id: randomUUID(), userId } }));
  }
  if (firstVisit) console.log('\nNow run this again.');
});
