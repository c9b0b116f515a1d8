import { Tool, ToolError, Toolset, toolsOf } from 'toolhand';
import { main } from './support/demo';

const orders = new Map([['A-1001', { status: 'shipped', arrives: new Date('2030-03-14'), items: ['mug', 'teapot'] }]]);

@Toolset()
export class OrderTools {
  /**
   * Look up an order's status and delivery date.
   * @param orderId As printed on the receipt
   * @param withItems Also list what was ordered
   */
  @Tool({ readOnly: true })
  lookUpOrder(/** @pattern ^A-\d+$ */ orderId: string, withItems = false): object {
    const order = orders.get(orderId);
    if (!order) throw new ToolError(`There is no order ${orderId}. Ask the customer to check the receipt.`);
    return { ...order, items: withItems ? order.items : undefined };
  }
}

main(module, async () => {
  console.log('No model is involved here.');
  for (const { name, description, parameters, invoke } of toolsOf(new OrderTools())) {
    console.log(`\n${name}: ${description}\n${JSON.stringify(parameters, null, 2)}`);
    for (const json of ['{"orderId": "A-1001", "withItems": true}', '{"orderId": "1001", "fast": true}']) {
      console.log(`\n> ${json}\n${await invoke(json)}`);
    }
  }
});
