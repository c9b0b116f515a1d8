import {
  Agent,
  BaseAgent,
  Ctx,
  type Integer,
  type Item,
  RunContext,
  Runner,
  Tool,
  ToolContext,
  Toolset,
} from 'toolhand';
import { call } from 'toolhand/testing';
import { main, modelOr, promptsOr, show } from './support/demo';

const prices = { mug: 8, teapot: 24, kettle: 39 };
type Product = keyof typeof prices;

class Customer {
  name = 'Sam';
  language = 'English';
  basket: { product: Product; count: number }[] = [];
}

@Toolset()
export class BasketTools {
  /** Put a product in the basket. */
  @Tool()
  addToBasket(@Ctx() ctx: ToolContext<Customer>, product: Product, /** @minimum 1 */ count: Integer = 1): string {
    ctx.context.basket.push({ product, count });
    return `Added ${count} x ${product}.`;
  }

  /** Show the basket and its total in euros. */
  @Tool({ readOnly: true })
  viewBasket(@Ctx() { context: { basket } }: ToolContext<Customer>): object {
    return { basket, total: basket.reduce((sum, { product, count }) => sum + prices[product] * count, 0) };
  }
}

/** Helps customers fill their basket. */
@Agent({ toolsets: [BasketTools] })
export class ShopAssistant extends BaseAgent<Customer> {
  override instructions({ context: { name, language, basket } }: RunContext<Customer>): string {
    return `You serve ${name} in a kitchen shop. Answer in ${language}. Lines in the basket: ${basket.length}.`;
  }
}

export const context = (): Customer => new Customer();

main(module, async () => {
  const model = modelOr([
    call('addToBasket', { product: 'mug', count: 2 }),
    'Two mugs are in your basket.',
    [call('addToBasket', { product: 'teapot' }), call('viewBasket')],
    'With the teapot, that comes to 40 euros.',
  ]);
  const customer = context();
  await using runner = new Runner({
    model,
    hooks: [{ aroundModel: (request, next) => next().finally(() => (instructions = request.instructions)) }],
  });
  let instructions = '';
  let history: Item[] = [];
  for (const content of promptsOr('Two mugs, please.', 'And a teapot. What is my total?')) {
    const result = await show(
      runner.stream(ShopAssistant, [...history, { role: 'user', content }], { context: customer }),
    );
    history = result.toInputList();
    console.log(`(Its instructions were: ${instructions})`);
  }
});
