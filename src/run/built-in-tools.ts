import { type AgentDefinition, agentOf } from '../agent/definition';
import type { Delegate } from '../agent/agent';
import { isCharset } from '../core/encoding';
import { ToolError } from '../core/errors';
import type { Field } from '../core/metadata';
import { isViewable } from '../core/items';
import { fitsInResult, stored } from '../tool/media';
import { checkOptions } from '../core/options';
import { LIMITS } from '../scripts/protocol';
import { say } from '../core/prompts';
import { builtIn } from '../tool/built-in';
import { MAX_RESULT_CHARS } from '../tool/call';
import type { ToolContext } from '../tool/context';
import { type ToolDefinition, toToolName, validNames } from '../tool/definition';
import { READER } from '../log/thread';

/* The tools that the loop itself offers. */

const SLICE_CHARS = MAX_RESULT_CHARS - 200;
const text = { kind: 'string' } as const;

/** One for each handoff that is not hidden. */
export function handoffTools({ handoffs }: AgentDefinition): ToolDefinition[] {
  const targets = handoffs.filter(({ hidden }) => !hidden).map(({ agent }) => agentOf(agent));
  return namesFor(targets, 'transferTo').map((name, index) => handoffTool(targets[index]!, name));
}

/** One for each delegate, in their order. */
export function delegateTools({ delegates }: AgentDefinition): ToolDefinition[] {
  const targets = delegates.map(({ agent }) => agentOf(agent));
  return namesFor(targets).map((name, index) => delegateTool(targets[index]!, name, delegates[index]!));
}

function namesFor(agents: readonly AgentDefinition[], prefix = ''): string[] {
  return validNames(
    agents.map(({ name }) => prefix + name),
    toToolName,
  );
}

function handoffTool({ name, description }: AgentDefinition, toolName: string): ToolDefinition {
  return builtIn(
    {
      name: toolName,
      description: say.handoff(name, description),
      origin: `the handoff to ${name}`,
      fields: [],
    },
    (_, ctx, { progress }) => {
      if (progress.transfer !== undefined) return say.alreadyTransferred(progress.transfer);
      ctx.actions.transferToAgent(name);
      return say.transferred(name);
    },
  );
}

/** Only describes the delegate. The loop runs it, since it may pause. */
function delegateTool(
  target: AgentDefinition,
  toolName: string,
  options: Extract<Delegate, { agent: unknown }>,
): ToolDefinition {
  const { agent: _, name = toolName, description = target.description ?? '', ...behaviour } = options;
  checkOptions(`The delegate ${target.name}`, options, [
    'agent',
    'name',
    'description',
    'concurrent',
    'background',
    'needsApproval',
    'enabled',
    'maxResultChars',
    'deferred',
    'formerly',
  ]);
  const fields = [{ name: 'input', type: text, description: say.delegateInput }];
  return builtIn({ name, description, origin: `the delegate ${target.name}`, fields, behaviour }, () => undefined);
}

export function searchTool(
  deferred: readonly ToolDefinition[],
  search: (query: string, ctx: ToolContext) => Promise<readonly string[]>,
): ToolDefinition {
  const topics = [...new Set(deferred.flatMap(({ topic }) => topic ?? []))];
  const description = say.search(deferred.length, topics);
  return builtIn<{ query: string }>(
    { name: 'searchTools', description, origin: 'the built-in tool search', fields: [{ name: 'query', type: text }] },
    async ({ query }, ctx) => {
      const names = await search(query, ctx);
      ctx.actions.offer(names);
      return say.found(names);
    },
  );
}

export const SCRIPT_TOOL = 'runScript';

/** Only describes the tool. The loop runs a script, since it may pause. */
export function scriptTool(sharedTypes: readonly string[]): ToolDefinition {
  // Fails now, and not at the first script, if QuickJS is missing.
  (require('../scripts/worker-entry') as typeof import('../scripts/worker-entry')).workerEntry();
  const fields: Field[] = [{ name: 'code', type: { kind: 'string', maxLength: LIMITS.codeCharacters } }];
  return builtIn(
    { name: SCRIPT_TOOL, description: say.script(sharedTypes), origin: 'the built-in script runner', fields },
    () => {},
  );
}

let reader: ToolDefinition | undefined;

/** Reads only what the model has been told of: uploads and oversized results, not all that tools have saved. */
export function readArtifactTool(): ToolDefinition {
  const fields: Field[] = [
    { name: 'name', type: text },
    { name: 'offset', type: { kind: 'integer', minimum: 0 }, optional: true, default: 0 },
    { name: 'length', type: { kind: 'integer', minimum: 1 }, optional: true, default: SLICE_CHARS },
    { name: 'charset', type: text, optional: true },
  ];
  return (reader ??= builtIn<{ name: string; offset?: number; length?: number; charset?: string }>(
    {
      name: READER,
      description: say.readArtifact,
      origin: 'the built-in reader',
      fields,
      behaviour: { readOnly: true },
    },
    async ({ name, offset = 0, length = SLICE_CHARS, charset }, ctx, { readable }) => {
      if (charset && !isCharset(charset)) throw new ToolError(say.noCharset);
      const { artifacts } = ctx.environment.workspace;
      const known = readable.findLast((one) => one.normalize() === name.normalize());
      const part =
        known && (await artifacts.readText(known, offset, Math.min(length, SLICE_CHARS), charset || undefined));
      if (!part) throw new ToolError(say.noArtifact(readable.slice(-20)));
      const artifact = isViewable(part.mimeType) ? await artifacts.load(known) : undefined;
      if (artifact && fitsInResult(artifact.data.length)) return stored(artifact);
      if (part.text === undefined) throw new ToolError(say.notText(part.mimeType));
      const read = say.slice(part.text, offset + part.text.length, part.size);
      return part.guessedCharset ? `${read}\n${say.guessedCharset(part.guessedCharset)}` : read;
    },
  ));
}
