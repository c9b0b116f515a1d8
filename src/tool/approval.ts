import { isDeepStrictEqual } from 'node:util';
import type { ApprovalRequest, WaitTerms } from '../core/events';
import { digest } from '../core/ids';
import { memo } from '../core/memo';
import { type JsonSchema, own } from '../core/types';
import type { CallRecord } from '../log/thread';
import { isRecord, parseExactly, stringifyExactly } from '../schema/parse';
import { serialize } from '../schema/serialize';
import type { Decoded, View } from '../schema/shape';
import { mapSubschemas } from '../schema/subschemas';
import type { ToolContext } from './context';
import type { BoundTool, ToolDefinition } from './definition';
import { termsOf } from './need';
import { WatchedArguments } from './watched-arguments';

interface Ruling extends WaitTerms {
  /** The arguments that the rule needed and could not see, because they have a computed default such as `usual()`. */
  readonly unseen?: readonly string[];
}

/**
 * Runs a tool's approval rule. Returns `undefined` if the call needs no approval. Throws if the rule misread the
 * arguments, so that a broken rule never lets a call through.
 */
export async function approvalTerms(
  { definition, target }: BoundTool,
  args: unknown,
  ctx: ToolContext,
): Promise<Ruling | undefined> {
  const { behaviour, parameters, origin, shape, ruleSchemas } = definition;
  const rule = behaviour.needsApproval;
  const ruleName = `needsApproval of ${origin}`;
  if (typeof rule === 'string') {
    const { need, unseen } = await definition.review!(target, args, ctx);
    if (unseen.length) return { unseen };
    return need === false ? undefined : termsOf(ruleName, need);
  }
  if (typeof rule !== 'function') return rule ? termsOf(ruleName, rule) : undefined;
  const view = shape.view(args);
  const watched = new WatchedArguments(view.arguments, parameters);
  const need = await rule(watched.arguments, ctx);
  if (view.missed.length) return { unseen: view.missed };
  await watched.verify(ruleName, rule, ruleSchemas);
  return need ? termsOf(ruleName, typeof need === 'object' ? need : true) : undefined;
}

/** Whether an approval that was given on the terms `shown` is enough for a call whose rule now gives `now`. */
export function stillHolds(shown: WaitTerms, now: WaitTerms | undefined): boolean {
  return isSame(shown.details, now?.details) && (!now || shown.from === now.from);
}

/**
 * Runs the rule on a call that an approver has edited. Returns `undefined` if the approval has lapsed, because the
 * original call's terms have changed or because the edit needs the app's approval.
 */
export async function termsOfEdit(tool: BoundTool, call: CallRecord, ctx: ToolContext): Promise<WaitTerms | undefined> {
  const { written, approval: shown } = call.unedited!;
  const original = await asApproved(tool.definition, written, shown);
  const edited = await asApproved(tool.definition, call.written, call.approval!);
  if (!edited?.ok) return undefined;
  const holds = original?.ok
    ? stillHolds(shown, await approvalTerms(tool, original.value, ctx))
    : shown.details === undefined;
  if (!holds) return undefined;
  const { from, details, unseen } = (await approvalTerms(tool, edited.value, ctx)) ?? {};
  return unseen || (from && !shown.from) ? undefined : { from, details };
}

/** Builds the request that an approver sees, with what `asApproved` needs to detect a change later. */
export function requestFor(callId: string, definition: ToolDefinition, view: View): ApprovalRequest {
  return {
    callId,
    toolName: definition.name,
    arguments: JSON.parse(serialize(view.arguments)) as Record<string, unknown>,
    structure: structureOf(definition),
    computed: view.computed.length ? view.computed : undefined,
  };
}

/** Decodes the arguments of an approved call. Returns `undefined` if they differ from those that the approver saw. */
export async function asApproved(
  definition: ToolDefinition,
  written: string,
  asked: ApprovalRequest,
): Promise<Decoded<unknown> | undefined> {
  const { shape, parameters } = definition;
  const decoded = await shape.decode(written);
  if (asked.fingerprint && asked.fingerprint === digest(JSON.stringify(parameters))) return decoded;
  const isSameTool = asked.structure === structureOf(definition);
  if (!decoded.ok) return isSameTool ? decoded : undefined;

  const shownFor = (value: unknown): ApprovalRequest => requestFor(asked.callId, definition, shape.view(value));
  const isShown = (now: ApprovalRequest): boolean =>
    isSame(now.arguments, asked.arguments) && isSame(now.computed ?? [], asked.computed ?? []);
  const now = shownFor(decoded.value);
  if (isShown(now)) return decoded;
  if (!isSameTool) return undefined;

  // A default such as a new id or the time differs on every decoding. The method gets the one that was shown.
  const { value: sent } = parseExactly(decoded.repaired ?? written) as { value: unknown };
  const pinned = await shape.decode(stringifyExactly(withShown(sent, asked.arguments, now.arguments)));
  return pinned.ok && isShown(shownFor(pinned.value)) ? { ...pinned, repaired: decoded.repaired } : undefined;
}

/** Fills in each omitted argument whose default has changed with the value that the approver saw. */
function withShown(sent: unknown, shown: unknown, now: unknown): unknown {
  if (isSame(shown, now)) return sent;
  if (sent === undefined) return shown;
  const at = (key: string): unknown => withShown(own(sent, key), own(shown, key), own(now, key));
  if (Array.isArray(sent)) return Object.keys(sent).map(at);
  if (!isRecord(sent) || !isRecord(shown)) return sent;
  return Object.fromEntries(Object.keys({ ...sent, ...shown }).map((key) => [key, at(key)]));
}

/** Deep equality. Both values are cloned first, because objects from a test runner's realm have other prototypes. */
export function isSame(a: unknown, b: unknown): boolean {
  return isDeepStrictEqual(structuredClone(a), structuredClone(b));
}

const structureOf = memo(({ parameters }: ToolDefinition): string =>
  digest(JSON.stringify(withoutDescriptions(parameters))),
);

function withoutDescriptions(schema: JsonSchema): JsonSchema {
  const {
    description: _description,
    title: _title,
    examples: _examples,
    ...rest
  } = mapSubschemas(schema, withoutDescriptions);
  return rest;
}
