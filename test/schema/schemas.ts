import { z } from 'zod';

export const Refund = z
  .object({ lines: z.array(z.object({ count: z.int().min(1) })) })
  .refine(({ lines }) => lines.length > 0);
export type Refund = z.infer<typeof Refund>;

export const schemas = { name: z.string().min(2) };
