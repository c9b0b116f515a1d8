import type { Injector } from '../container/injector';
import { declaredLifetime } from '../container/providers';
import { ConfigError } from '../core/errors';
import { classOf, lineage } from '../core/marks';
import { memo } from '../core/memo';
import { nameOf, stampOf } from '../core/stamp';
import type { Class } from '../core/types';
import { type FunctionTool, unwrap } from './function-tool';

/** The lists of toolsets that were already checked, for each injector. */
const checkedWith = memo((_injector: Injector) => new WeakSet<readonly object[]>());

/**
 * Throws if a toolset would carry data between users: it changes its own fields, all runs share one instance of it, and
 * the app has not said that it wants this. Call it before working for a user or a tenant.
 * @param toolsets Classes, instances, tool sources and lists of single tools.
 */
export function checkSharing(toolsets: readonly object[], injector: Injector): void {
  if (checkedWith(injector).has(toolsets)) return;
  for (const member of toolsets) {
    if (typeof member === 'function') checkClass(injector.sharedByDefault?.(member as Class));
    else if (Array.isArray(member)) member.forEach((tool: FunctionTool) => checkInstance(unwrap(tool).target));
    else checkInstance(member);
  }
  checkedWith(injector).add(toolsets);
}

/** An instance that the app made is shared even if its class asks for one in each run. */
function checkInstance(toolset: unknown): void {
  const type = toolset ? classOf(toolset) : undefined;
  if (type && declaredLifetime(type) !== 'singleton') checkClass(type, ', and list the class instead of an instance');
}

function checkClass(type: Class | undefined, furtherStep = ''): void {
  const field =
    type &&
    lineage(type)
      .map((ancestor) => stampOf(ancestor)?.changedField)
      .find(Boolean);
  if (!field) return;
  throw new ConfigError(
    `${nameOf(type)} changes its field ${field}, and all users share one instance of it. ` +
      `To give each run its own, write @Toolset({ lifetime: 'run' })${furtherStep}. ` +
      `If all users are meant to share the field, write @Toolset({ lifetime: 'singleton' }).`,
  );
}
