import { Transform } from 'class-transformer';
import { Agent, BaseAgent, defineTool, Tool, Toolset } from 'toolhand';
import { call } from 'toolhand/testing';
import { z } from 'zod';
import { setUp } from '../support/run';

let serial = 0;
let got: unknown;
const receive = (args: object) => void (got = structuredClone({ ...args }));

class Ticket {
  id: number = ++serial;
}
class Stamped {
  @Transform(({ value }) => `${value}-${++serial}`) name!: string;
}

@Toolset()
class Desk {
  @Tool() initialiser(ticket: Ticket) {
    receive(ticket);
    ticket.id = -1;
  }
  @Tool() transform(stamped: Stamped) {
    receive(stamped);
  }
  @Tool({ needsApproval: true }) wait() {}
}
const tool = (name: string, parameters: z.ZodObject) =>
  defineTool({ name, description: name, parameters, execute: receive });
const remote = [tool('listed', z.object({ count: z.int() }))];

@Agent({
  toolsets: [Desk, { listTools: async () => remote }],
  tools: [
    tool('computed', z.object({ id: z.int().default(() => ++serial) })),
    tool('awaited', z.object({ id: z.string().transform(async (id) => id.toUpperCase()) })),
    tool('dated', z.object({ at: z.date(), count: z.int().default(1) })),
  ],
})
class Clerk extends BaseAgent {}

test.each([
  ['computed', {}],
  ['awaited', { id: 'a' }],
  ['dated', { at: '2030-01-31' }],
  ['initialiser', {}],
  ['transform', { name: 'a' }],
  ['listed', { count: '3' }],
])('calls has what %s got, also when the run is read from its log', async (name, args) => {
  const { runner } = setUp([call(name, args), call('wait'), 'Done.']);
  const paused = await runner.run(Clerk, 'Go');
  expect(paused.calls[0]!.arguments).toEqual(got);
  const decisions = { approve: paused.approvals.map(({ callId }) => callId) };
  await runner.resume(Clerk, paused.runId, decisions);
  const repeated = await runner.resume(Clerk, paused.runId, decisions);
  expect(repeated.calls[0]!.arguments).toEqual(got);
});
