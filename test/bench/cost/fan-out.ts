/* One question that takes many calls over tau-bench's retail database, answered by plain calls or by a script. */
import { Tool, Toolset } from 'toolhand';
import { type Call, readData, type Reply, type Task } from './dialogues';

interface Address {
  address1: string;
  address2: string;
  city: string;
  country: string;
  state: string;
  zip: string;
}

interface User {
  name: { first_name: string; last_name: string };
  address: Address;
  email: string;
  payment_methods: Record<string, { source: string; id: string; brand?: string; last_four?: string; balance?: number }>;
  /** Order ids. */
  orders: string[];
}

interface Order {
  order_id: string;
  user_id: string;
  address: Address;
  items: { name: string; product_id: string; item_id: string; price: number; options: Record<string, string> }[];
  fulfillments: { tracking_id: string[]; item_ids: string[] }[];
  status: 'pending' | 'processed' | 'delivered' | 'cancelled';
  payment_history: { transaction_type: 'payment' | 'refund'; amount: number; payment_method_id: string }[];
}

interface Product {
  name: string;
  product_id: string;
  variants: Record<string, { item_id: string; options: Record<string, string>; available: boolean; price: number }>;
}

type Database = { users: Record<string, User>; orders: Record<string, Order>; products: Record<string, Product> };

/** The retail tools that return records, with the return types that a script needs. */
@Toolset({ readOnly: true })
export class Records {
  readonly db = readData<Database>('tau-retail-db');

  /**
   * Get the details of a user, including their orders.
   * @param user_id The user id, such as 'sara_doe_496'.
   */
  @Tool() get_user_details(user_id: string): User {
    return this.db.users[user_id]!;
  }

  /**
   * Get the status and details of an order.
   * @param order_id The order id, such as '#W0000000'. Be careful there is a '#' symbol at the beginning of the order id.
   */
  @Tool() get_order_details(order_id: string): Order {
    return this.db.orders[order_id]!;
  }

  /**
   * Get the inventory details of a product.
   * @param product_id The product id, such as '6086499569'. Be careful the product id is different from the item id.
   */
  @Tool() get_product_details(product_id: string): Product {
    return this.db.products[product_id]!;
  }
}

const scriptFor = (ids: readonly string[], field: string): string => `const totals = {};
await Promise.all(${JSON.stringify(ids)}.map(async (user_id) => {
  const user = await tools.get_user_details({ user_id });
  const orders = await Promise.all(user.orders.map((order_id) => tools.get_order_details({ order_id })));
  totals[user_id] = Math.round(orders.flatMap((o) => o.${field}).reduce((sum, item) => sum + item.price, 0));
}));
return totals;`;

/** The same question three ways. It is about the first users who, with their orders, take exactly `count` calls. */
export function fanOut({ users, orders }: Database, count: number) {
  const ids: string[] = [];
  let left = count;
  for (const [id, user] of Object.entries(users)) {
    const rest = left - 1 - user.orders.length;
    if (!user.orders.length || rest < 0 || rest === 1) continue;
    ids.push(id);
    left = rest;
  }
  if (left) throw new Error(`No users add up to ${count} calls.`);
  const items = (id: string) => users[id]!.orders.flatMap((order) => orders[order]!.items);
  const totals = Object.fromEntries(
    ids.map((id) => [id, Math.round(items(id).reduce((sum, { price }) => sum + price, 0))]),
  );
  const answer = { text: `The totals are ${ids.map((id) => `${id}: $${totals[id]}`).join(', ')}.` };
  const task = (...replies: Call[][]): Task => ({
    messages: [`What is the value of all that each of these users has ordered? ${ids.join(', ')}`],
    replies: [...replies.map((calls): Reply => ({ calls })), answer],
    results: [],
  });
  const script = (field: string): Call[] => [{ name: 'runScript', args: { code: scriptFor(ids, field) } }];
  return {
    totals,
    plain: task(
      ids.map((user_id) => ({ name: 'get_user_details', args: { user_id } })),
      ids.flatMap((id) => users[id]!.orders.map((order_id) => ({ name: 'get_order_details', args: { order_id } }))),
    ),
    script: task(script('items')),
    retried: task(script('lines'), script('items')),
  };
}
