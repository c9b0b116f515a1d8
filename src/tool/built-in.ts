import type { Field } from '../core/metadata';
import type { Thread } from '../log/thread';
import { shapeOf } from '../schema/type-shape';
import type { ToolContext } from './context';
import { define, type ToolBehaviour, type ToolDefinition } from './definition';

/** Defines one of toolhand's own tools, which change nothing outside the conversation. */
export function builtIn<Arguments>(
  spec: { name: string; description: string; origin: string; fields: Field[]; behaviour?: ToolBehaviour },
  run: (args: Arguments, ctx: ToolContext, thread: Thread) => unknown,
): ToolDefinition {
  const { fields, behaviour = { idempotent: true }, ...rest } = spec;
  const shape = shapeOf({ type: { kind: 'object', fields } });
  return define({
    ...rest,
    behaviour,
    isBuiltIn: true,
    shape,
    run: (_, args, ctx) => run(args as Arguments, ctx, ctx.thread as Thread),
  });
}
