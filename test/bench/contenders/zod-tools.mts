import { z } from 'zod';
import { describeTool, type Job, times } from '../job.js';

const rows = (row: z.ZodType) => z.object({ rows: z.array(row) });
const schemas = {
  search: () => z.object({ query: z.string(), limit: z.number(), order: z.enum(['asc', 'desc']) }),
  rows: () =>
    rows(
      z.object({
        id: z.number(),
        name: z.string(),
        tags: z.array(z.string()),
        at: z.object({ x: z.number(), y: z.number() }),
      }),
    ),
  dto: () =>
    rows(
      z.object({
        id: z.int(),
        name: z.string().max(40),
        tags: z.array(z.string()).max(5),
        at: z.object({ x: z.number().min(0), y: z.number().min(0) }),
      }),
    ),
};

const shop = (): [string, string, z.ZodRawShape][] => [
  ['getOrder', 'Look up an order.', { orderId: z.string().describe('As printed on the receipt') }],
  [
    'searchProducts',
    'Search the catalogue.',
    { query: z.string(), limit: z.int().min(1).max(50).default(10), category: z.string().optional() },
  ],
  ['addToBasket', 'Put a product in the basket.', { sku: z.string(), count: z.int() }],
  ['viewBasket', 'Show the basket.', {}],
  [
    'setAddress',
    'Set the delivery address.',
    { street: z.string(), city: z.string(), postcode: z.string(), note: z.string().optional() },
  ],
  ['setDelivery', 'Choose the delivery speed.', { speed: z.enum(['standard', 'express', 'pickup']) }],
  [
    'returnItems',
    'Return products.',
    { orderId: z.string(), items: z.array(z.object({ sku: z.string(), count: z.int() })) },
  ],
  ['rate', 'Rate a product.', { sku: z.string(), stars: z.int().min(1).max(5), comment: z.string().nullable() }],
  ['openTicket', 'Open a support ticket.', { subject: z.string(), urgent: z.boolean() }],
  ['convert', 'Convert a price.', { amount: z.number(), currency: z.string().describe('ISO 4217 code') }],
];

/** A job's tools as the peers declare them. */
export function zodTools({ tools: { kind, count }, feature }: Job) {
  if (kind === 'shop')
    return shop().map(([name, description, shape]) => ({ name, description, schema: z.object(shape) }));
  const schema = schemas[feature === 'dto' ? feature : kind];
  return times(count, (n) => ({ name: `tool_${n}`, description: describeTool(`tool_${n}`), schema: schema() }));
}
