import { DefaultLogger, Runtime } from '@temporalio/worker';
import { Agent, BaseAgent, ConfigError, Ctx, type Integer, type Model, Tool, ToolContext, Toolset } from 'toolhand';
import { startWorker, WorkerClient } from 'toolhand/temporal';
import { call } from 'toolhand/testing';
import { main, modelOr, promptsOr } from './support/demo';

const SERVERS = `This sample needs Temporal and PostgreSQL. Start them, then say where they are:
  temporal server start-dev --ip 127.0.0.1
  createdb toolhand
  export TEMPORAL_ADDRESS=127.0.0.1:7233 DATABASE_URL=postgres://$USER@127.0.0.1/toolhand`;

class Desk {
  customer = 'guest';
  worker = '';
}

@Toolset()
export class RefundTools {
  /** Look up one of the customer's orders. */
  @Tool({ readOnly: true })
  findOrder(@Ctx() { context }: ToolContext<Desk>, order: Integer): string {
    return `${context.customer} paid 40 for order ${order}, says worker ${context.worker}.`;
  }

  /** Pay an order back. */
  @Tool({ needsApproval: true })
  refund(@Ctx() { context }: ToolContext<Desk>, order: Integer, amount: number): string {
    return `Refunded ${amount} for order ${order}, on worker ${context.worker}.`;
  }
}

/** Refunds orders. */
@Agent({ toolsets: [RefundTools], instructions: 'Look the order up, then refund it. Answer briefly.' })
export class RefundDesk extends BaseAgent<Desk> {}

export const context = new Desk();

// The workers and the client would each be a process of their own. They share only the two servers.
main(module, async () => {
  const chosen = modelOr([
    call('findOrder', { order: 17 }),
    call('refund', { order: 17, amount: 40 }),
    'I refunded 40 for order 17.',
  ]);
  const { TEMPORAL_ADDRESS: address, DATABASE_URL: store } = process.env;
  if (!address || !store) throw new ConfigError(SERVERS);
  Runtime.install({ logger: new DefaultLogger('WARN') });

  const servers = { store, temporal: { address, taskQueue: 'refunds' } };
  // Without `close`, so that the first worker to stop leaves the model to the second.
  const model: Model = { name: chosen.name, respond: (request) => chosen.respond(request) };
  const hire = (worker: string) =>
    startWorker({
      ...servers,
      model,
      agents: [RefundDesk],
      context: ({ userId }) => ({ customer: userId ?? 'guest', worker }),
    });

  let worker = await hire('A');
  await using client = new WorkerClient(servers);
  try {
    const run = await client.start(RefundDesk, promptsOr('Please refund order 17.')[0]!, { userId: 'Sam' });
    for await (const event of run.events()) {
      if (event.type === 'tool_started') console.log(`  > ${event.toolName} ${event.arguments}`);
      if (event.type === 'tool_finished') console.log(`  < ${event.output}`);
      if (event.type !== 'run_paused') continue;

      await worker.close();
      console.log('The run is paused, and its worker has stopped.');
      await run.approve(...event.approvals.map(({ callId }) => callId));
      console.log(`Approved ${event.approvals.map(({ toolName }) => toolName).join(', ')} with no worker up.`);
      worker = await hire('B');
    }
    console.log(`RefundDesk: ${(await run.result()).finalOutput}`);
  } finally {
    await worker.close();
  }
});
