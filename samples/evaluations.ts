import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { call, evaluate, type Report, scriptedModel, type ScriptedReply } from 'toolhand/testing';
import { Cook } from './memory';
import { context as customer, ShopAssistant } from './shop';
import { Secretary } from './subclassing';
import { context as caller, FrontDesk } from './support-desk';
import { announceModel, live, main } from './support/demo';
import { context as planner, TaskManager } from './task-manager';
import { Analyst } from './ticket-report';

/** A case's `script` stands in for the model when none is configured. `minPass: 0` reports, and never rejects. */
const settings = {
  model: live ? undefined : ({ script }: { script: ScriptedReply[] }) => scriptedModel(script),
  repeat: Number(process.env.REPEAT ?? 1),
  minPass: 0,
  maxTurns: 6,
  concurrency: 1,
};

const files = [{ name: 'tickets.csv', data: readFileSync(`${__dirname}/data/tickets.csv`) }];
const summarise = (quarter: string) => call('summarise', { file: 'tickets.csv', quarter });

const evaluations: Record<string, () => Promise<Report>> = {
  'task-manager': () =>
    evaluate(TaskManager, {
      ...settings,
      cases: [
        {
          name: 'adds two tasks',
          input: 'Add two tasks: fix the login page (priority 5), and write release notes.',
          context: planner,
          script: [[call('addTask', { title: 'Login', priority: 5 }), call('addTask', { title: 'Notes' })], 'Added.'],
          done: [false, false],
        },
        {
          name: 'completes a task in a second turn',
          input: ['Add a task: fix the login page, priority 5.', 'Complete task 1.'],
          context: planner,
          script: [
            call('addTask', { title: 'Login', priority: 5 }),
            'Added.',
            call('completeTask', { id: 1 }),
            'Done.',
          ],
          done: [true],
        },
      ],
      check({ context: { tasks }, case: { done } }) {
        assert.deepEqual(
          tasks.map((task) => task.done),
          done,
        );
        assert.equal(tasks[0]!.priority, 5);
      },
    }),

  shop: () =>
    evaluate(ShopAssistant, {
      ...settings,
      cases: [
        {
          name: 'adds two mugs',
          input: 'Two mugs, please.',
          context: customer,
          script: [call('addToBasket', { product: 'mug', count: 2 }), 'Added.'],
          basket: [{ product: 'mug', count: 2 }],
          says: /./,
        },
        {
          name: 'gives the true total',
          input: 'A teapot, please. What is my total?',
          context: customer,
          script: [[call('addToBasket', { product: 'teapot' }), call('viewBasket')], '24 euros.'],
          basket: [{ product: 'teapot', count: 1 }],
          says: /\b24\b/,
        },
      ],
      check({ context, finalOutput, case: { basket, says } }) {
        assert.deepEqual(context.basket, basket);
        assert.match(finalOutput, says);
      },
    }),

  subclassing: () =>
    evaluate(Secretary, {
      ...settings,
      cases: [
        {
          name: 'creates a contact',
          input: 'Add the contact Sales, sales@example.com.',
          script: [call('contacts_create', { name: 'Sales', email: 'sales@example.com' }), 'Saved.'],
          ran: ['contacts_create'],
        },
        {
          name: 'creates one and renames it',
          input: 'Add the contact Sales (sales at example.com), then rename it to Sales desk.',
          script: [
            call('contacts_create', { name: 'Sales', email: 'sales@example.com' }),
            call('contacts_update', { id: 1, changes: { name: 'Sales desk' } }),
            'Saved and renamed.',
          ],
          ran: ['contacts_create', 'contacts_update'],
        },
      ],
      check({ calls, case: { ran } }) {
        const writes = calls.filter(({ failure, toolName }) => !failure && toolName !== 'contacts_read');
        assert.deepEqual(
          writes.map(({ toolName }) => toolName),
          ran,
        );
        assert.deepEqual(writes[0]!.arguments, { name: 'Sales', email: 'sales@example.com' });
      },
    }),

  memory: () =>
    evaluate(Cook, {
      ...settings,
      cases: [
        {
          name: 'saves an allergy',
          input: 'I am allergic to peanuts.',
          script: [call('saveNote', { topic: 'allergies', text: 'Peanuts' }), 'Noted.'],
          first: /^saveNote .*peanut/i,
        },
        {
          name: 'recalls before it suggests',
          input: 'What should I cook tonight?',
          script: [call('recallNotes'), 'A lentil curry.'],
          first: /^recallNotes/,
        },
      ],
      check: ({ calls: [made], case: { first } }) =>
        assert.match(made ? `${made.toolName} ${JSON.stringify(made.arguments)}` : 'No call', first),
    }),

  'ticket-report': () =>
    evaluate(Analyst, {
      ...settings,
      cases: [
        { name: 'summarises a quarter', input: 'How did 2026-Q2 go?', files, script: [summarise('2026-Q2'), 'Well.'] },
        {
          name: 'falls back to the latest quarter',
          input: 'How did 2026-Q3 go? If it is missing, take the latest quarter.',
          files,
          script: [summarise('2026-Q3'), summarise('2026-Q2'), 'There is no third quarter yet.'],
        },
      ],
      check({ calls }) {
        const summary = calls.find(({ toolName, failure }) => toolName === 'summarise' && !failure);
        assert.equal(summary?.arguments.quarter, '2026-Q2');
      },
    }),

  'support-desk': () =>
    evaluate(FrontDesk, {
      ...settings,
      cases: [
        {
          name: 'opens a ticket',
          input: 'My teapot arrived with a chipped lid.',
          context: caller,
          script: [call('createTicket', { subject: 'Chipped lid' }), 'I have opened a ticket.'],
          output: 'Opened ticket 1.',
        },
        {
          name: 'refunds after approval',
          input: 'I want a refund for order A-1001.',
          context: caller,
          approve: true,
          script: [call('transferToBilling'), call('refund', { orderId: 'A-1001' }), 'Refunded.'],
          output: 'Refunded 24 euros.',
        },
      ],
      check: ({ calls, case: { output } }) =>
        assert(
          calls.some((made) => made.output === output),
          `No call gave "${output}"`,
        ),
    }),
};

// Name samples on the command line to evaluate only those. Set REPEAT for more trials of each case.
main(module, async () => {
  announceModel();
  const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(evaluations);
  for (const name of names) {
    assert(Object.hasOwn(evaluations, name), `Choose from ${Object.keys(evaluations).join(', ')}.`);
    const { summary, cases } = await evaluations[name]!();
    console.log(`\n${summary}`);
    for (const { name, failures } of cases) for (const { message } of failures) console.log(`\n${name}: ${message}`);
  }
});
