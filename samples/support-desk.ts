import {
  Agent,
  BaseAgent,
  Ctx,
  Injectable,
  Persist,
  RunContext,
  Runner,
  Tool,
  ToolContext,
  ToolError,
  Toolset,
} from 'toolhand';
import { call } from 'toolhand/testing';
import { main, modelOr, promptsOr, show } from './support/demo';

class Customer {
  id = 'C-7';
  name = 'Sam';
  tier: 'basic' | 'gold' = 'gold';
  @Persist('user') tickets: { subject: string; opened: Date }[] = [];
}

@Injectable()
class Orders {
  private readonly orders = [{ id: 'A-1001', customerId: 'C-7', item: 'teapot', euros: 24 }];

  of(customer: Customer): typeof this.orders {
    return this.orders.filter((order) => order.customerId === customer.id);
  }

  find(customer: Customer, id: string): (typeof this.orders)[number] {
    const order = this.of(customer).find((order) => order.id === id);
    if (!order) throw new ToolError(`This customer has no order ${id}. Call accountStatus for their orders.`);
    return order;
  }
}

@Toolset()
export class AccountTools {
  constructor(private readonly orders: Orders) {}

  /** Look up one of the customer's orders. */
  @Tool({ readOnly: true })
  lookUpOrder(@Ctx() { context }: ToolContext<Customer>, orderId: string): object {
    return this.orders.find(context, orderId);
  }

  /** The customer's tier, orders and tickets. */
  @Tool({ readOnly: true })
  accountStatus(@Ctx() { context }: ToolContext<Customer>): object {
    return { tier: context.tier, orders: this.orders.of(context).map(({ id }) => id), tickets: context.tickets };
  }
}

@Toolset()
export class TicketTools {
  /**
   * Open a ticket.
   * @param urgent Someone may be hurt, or is losing money now
   */
  @Tool()
  createTicket(@Ctx() ctx: ToolContext<Customer>, subject: string, urgent = false): string {
    if (urgent) ctx.actions.transferToAgent(DutyManager);
    return `Opened ticket ${ctx.context.tickets.push({ subject, opened: new Date() })}.`;
  }
}

@Toolset()
export class RefundTools {
  constructor(private readonly orders: Orders) {}

  /** Refund an order in full. */
  @Tool({ needsApproval: true })
  refund(@Ctx() { context }: ToolContext<Customer>, orderId: string): string {
    return `Refunded ${this.orders.find(context, orderId).euros} euros.`;
  }
}

/** Finds the facts about an order or an account. */
@Agent({ toolsets: [AccountTools], instructions: 'Find the facts that you are asked for, and list them.' })
class Researcher extends BaseAgent<Customer> {}

/** Drafts a reply to the customer from given facts. */
@Agent({ instructions: 'Write a kind reply of at most two sentences.' })
class Writer extends BaseAgent {}

/** Handles charges and refunds. */
@Agent({
  toolsets: [RefundTools],
  delegates: () => [Researcher, Writer],
  instructions: 'Have the researcher check the order, refund it if that is fair, and have the writer draft your reply.',
})
class Billing extends BaseAgent<Customer> {}

/** Takes over urgent cases. */
@Agent({ handoffs: () => [Billing], instructions: 'You take urgent cases. Say first what to do to be safe.' })
class DutyManager extends BaseAgent<Customer> {}

/** Greets customers and routes their questions. */
@Agent({ toolsets: [AccountTools, TicketTools], handoffs: () => [Billing, { agent: DutyManager, hidden: true }] })
export class FrontDesk extends BaseAgent<Customer> {
  override instructions({ context }: RunContext<Customer>): string {
    return `You help ${context.name}, a ${context.tier} customer. Open a ticket for each complaint. Billing does refunds.`;
  }
}

export const context = (): Customer => new Customer();

async function ask(): Promise<void> {
  const model = modelOr([
    call('createTicket', { subject: 'Teapot cracked while full', urgent: true }),
    'Please stop using it. I have marked your ticket as urgent.',
    call('transferToBilling'),
    call('Researcher', { input: 'What was order A-1001?' }),
    call('lookUpOrder', { orderId: 'A-1001' }),
    'One teapot, 24 euros.',
    call('refund', { orderId: 'A-1001' }),
  ]);
  await using runner = new Runner({ model });
  const session = { id: `visit-${Date.now()}`, userId: context().id };
  for (const prompt of promptsOr('My teapot cracked, full of boiling water!', 'I want a refund for order A-1001.')) {
    const { approvals } = await show(runner.stream(FrontDesk, prompt, { context: context(), session }));
    for (const { toolName } of approvals)
      console.log(`\n${toolName} waits. Run: npx ts-node samples/support-desk.ts approve`);
  }
}

async function approve(): Promise<void> {
  const reply = 'We are sorry about the teapot. Your 24 euros are on their way back.';
  await using archive = new Runner();
  const [waiting] = await archive.runs.approvals({ userId: context().id });
  if (!waiting) return console.log('Nothing waits for approval. Run the sample without "approve" first.');

  await using runner = new Runner({
    model: modelOr([call('Writer', { input: 'Teapot refunded, 24 euros.' }), reply, reply]),
  });
  await show(runner.resumeStream(FrontDesk, waiting.runId, { context: context(), approve: [waiting.callId] }));
}

main(module, process.argv[2] === 'approve' ? approve : ask);
