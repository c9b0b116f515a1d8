import {
  Agent,
  type ApprovalNeed,
  ask,
  BaseAgent,
  Ctx,
  image,
  Persist,
  type Question,
  Tool,
  ToolContext,
  ToolError,
  Toolset,
} from 'toolhand';
import { barChart } from './chart';

const DAY_MS = 86_400_000;
/** A customer confirms a refund up to this amount. A larger one waits for the staff. */
const SELF_SERVICE_EUROS = 50;

interface Order {
  id: string;
  item: string;
  euros: number;
}

export class Customer {
  readonly id = 'C-7';
  readonly orders: Order[] = [
    { id: 'A-1001', item: 'teapot', euros: 24 },
    { id: 'A-1002', item: 'samovar', euros: 160 },
  ];
  /** It is saved with the call's result. Of two chats that refund at the same moment, only one succeeds. */
  @Persist('user') refunded: Order[] = [];
}

function orderOf({ orders }: Customer, id: string): Order {
  const order = orders.find((one) => one.id === id);
  if (!order) throw new ToolError(`This customer has no order ${id}. Call listOrders for valid ids.`);
  return order;
}

function isRefunded({ refunded }: Customer, id: string): boolean {
  return refunded.some((order) => order.id === id);
}

@Toolset()
export class CounterTools {
  /** List the customer's orders. */
  @Tool({ readOnly: true })
  listOrders(@Ctx() { context }: ToolContext<Customer>): (Order & { isRefunded: boolean })[] {
    return context.orders.map((order) => ({ ...order, isRefunded: isRefunded(context, order.id) }));
  }

  /** Show the customer a chart of what they have spent in each of the last six months. */
  @Tool({ readOnly: true })
  chartSpending() {
    const euros: Record<string, number> = { Jan: 18, Feb: 42, Mar: 31, Apr: 24, May: 160, Jun: 55 };
    return { euros, chart: image(barChart(Object.values(euros)), 'image/png') };
  }

  /** Ask the customer what should be done about a damaged order. */
  @Tool()
  chooseRemedy(orderId: string): Question<'refund' | 'replacement'> {
    return ask({ text: `What would you like for order ${orderId}?` });
  }

  /** Refund an order in full. */
  @Tool({ needsApproval: 'reviewRefund' })
  refund(@Ctx() { context }: ToolContext<Customer>, orderId: string): string {
    const order = orderOf(context, orderId);
    if (isRefunded(context, orderId)) throw new ToolError(`Order ${orderId} has been refunded already.`);
    context.refunded.push(order);
    return `Refunded ${order.euros} euros.`;
  }

  reviewRefund({ context }: ToolContext<Customer>, orderId: string): ApprovalNeed {
    const { item, euros } = orderOf(context, orderId);
    // The call will only say that it was refunded already, so nobody need be asked.
    if (isRefunded(context, orderId)) return false;
    return { from: euros > SELF_SERVICE_EUROS ? 'app' : 'user', details: { item, euros }, expiresInMs: 3 * DAY_MS };
  }
}

/** Helps customers in the browser. */
@Agent({
  toolsets: [CounterTools],
  instructions: 'You work at the support desk of a tea shop. Be brief and kind, and write plain text.',
})
export class WebDesk extends BaseAgent<Customer> {}
