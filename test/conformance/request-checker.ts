/* eslint-disable @typescript-eslint/no-explicit-any -- It judges any JSON. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import Ajv, { type ValidateFunction } from 'ajv/dist/2020';
import type { ModelRequest } from '../../src/model/model';
import { bodyOf } from '../openai/server';
import { strictProblems } from '../openai/strict-rules';

export type Api = 'chat' | 'responses';

const SCHEMAS = { chat: 'chat-completions', responses: 'responses' };
const NAME = /^[a-zA-Z0-9_-]{1,64}$/;
const validators: Partial<Record<Api, { validate: ValidateFunction; fields: string[] }>> = {};

export function dataPath(...parts: string[]): string {
  const folder = process.env.TOOLHAND_DATA;
  if (!folder) throw new Error('Set TOOLHAND_DATA to the folder that holds wire and openai-schemas.');
  return join(folder, ...parts);
}

/** What OpenAI would refuse in the bodies that a request becomes, on each API that can take it. */
export async function modelRequestProblems(request: Partial<ModelRequest>): Promise<string[]> {
  const apis: Api[] = request.hostedTools?.length ? ['responses'] : ['responses', 'chat'];
  const fields = { ...request, signal: new AbortController().signal, onText: request.onText && (() => {}) };
  const problems: string[] = [];
  for (const api of apis) {
    const body = await bodyOf({ api, baseURL: 'https://api.openai.com/v1', apiKey: 'scripted' }, fields);
    problems.push(...requestProblems(api, body).map((problem) => `${api}: ${problem}`));
  }
  return problems;
}

/**
 * What OpenAI would refuse in a request body: by its published schemas, and by the rules that those leave out.
 * @param tolerated Keywords to let through in strict schemas.
 */
export function requestProblems(api: Api, body: any, tolerated: string[] = []): string[] {
  const { validate, fields } = (validators[api] ??= compile(api));
  if (!(validate(body) as boolean)) {
    const deepest = validate.errors!.reduce((a, b) => (b.instancePath.length > a.instancePath.length ? b : a));
    return [`schema: ${deepest.instancePath} ${deepest.message}`];
  }
  const unknown = Object.keys(body).filter((field) => !fields.includes(field));
  return [
    ...unknown.map((field) => `unknown field ${field}`),
    ...(body.model ? [] : ['no model']),
    ...definitionProblems(api, body, tolerated),
    ...pairingProblems(api === 'chat' ? body.messages.flatMap(asItems) : [body.input ?? []].flat(), api),
  ];
}

function compile(api: Api) {
  const schema = JSON.parse(readFileSync(dataPath('openai-schemas', `${SCHEMAS[api]}.request.schema.json`), 'utf8'));
  const fieldsOf = (node: any): string[] =>
    node.$ref
      ? fieldsOf(schema.$defs[node.$ref.replace('#/$defs/', '')])
      : [...Object.keys(node.properties ?? {}), ...(node.allOf ?? []).flatMap(fieldsOf)];
  return { validate: new Ajv({ validateFormats: false }).compile(schema), fields: fieldsOf(schema) };
}

function definitionProblems(api: Api, body: any, tolerated: string[]): string[] {
  const tools: any[] = body.tools ?? [];
  const functions = tools.filter(({ type }) => type === 'function').map((tool) => tool.function ?? tool);
  const names = functions.map(({ name }) => name);
  const format =
    body.response_format?.json_schema ?? (body.text?.format?.type === 'json_schema' ? body.text.format : []);
  const chosen = body.tool_choice?.type === 'function' && (body.tool_choice.function ?? body.tool_choice).name;
  const problems: string[] = [];
  if (api === 'chat' && tools.length > 128) problems.push('over 128 tools');
  if (api === 'chat' && !tools.length && (body.tools || body.tool_choice || 'parallel_tool_calls' in body)) {
    problems.push('tool settings without tools');
  }
  if (new Set(names).size < names.length) problems.push('a tool name is repeated');
  if (chosen && !names.includes(chosen)) problems.push(`the chosen tool ${chosen} is not declared`);
  for (const { name, strict, parameters, schema = parameters } of functions.concat(format)) {
    if (!NAME.test(name)) problems.push(`invalid name ${name}`);
    if (strict) problems.push(...strictProblems(schema, tolerated).map((problem) => `${name}: ${problem}`));
    else if (schema && schema.type !== 'object') problems.push(`${name}: the root is not an object`);
  }
  return problems;
}

/** A Chat message in the terms of Responses, so that one rule checks both. */
function asItems(message: any): any[] {
  if (message.role === 'tool') return [{ type: 'function_call_output', call_id: message.tool_call_id }];
  const calls = (message.tool_calls ?? []).map((call: any) => ({
    type: 'function_call',
    call_id: call.id,
    ...call.function,
  }));
  return [{ role: message.role }, ...calls];
}

function pairingProblems(items: any[], api: Api): string[] {
  const problems: string[] = [];
  const seen = new Set<string>();
  const open = new Set<string>();
  const searches = new Set<string>(); // These may have a result, and need none.
  const endTurn = () => {
    for (const id of open) problems.push(`call ${id} has no result`);
    open.clear();
  };
  items.forEach(({ type, role, call_id: id, name }, position) => {
    if (type === 'tool_search_call') searches.add(id);
    else if (type === 'function_call') {
      if (!id || seen.has(id)) problems.push(`call id "${id}" is empty or repeated`);
      if (api === 'chat' && id.length > 40) problems.push('call id over 40 characters');
      if (!NAME.test(name)) problems.push(`invalid name ${name} in a call`);
      seen.add(id);
      open.add(id);
    } else if (type === 'function_call_output') {
      if (!open.delete(id) && !searches.delete(id)) problems.push(`result ${id} has no call`);
    } else if (type === 'reasoning') {
      const next = items[position + 1];
      if (!next || next.type === 'function_call_output' || (next.role ?? 'assistant') !== 'assistant') {
        problems.push('reasoning without its following item');
      }
    } else if (role && (api === 'chat' || role !== 'assistant')) endTurn();
  });
  endTurn();
  return problems;
}
