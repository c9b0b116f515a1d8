import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { Server } from 'node:net';
import { dirname } from 'node:path';
import { agentOf } from '../agent/definition';
import { App } from '../app/app';
import { readText } from '../compiler/project/files';
import { SentTypes } from '../compiler/sent-types';
import { ConfigError } from '../core/errors';
import type { ChatHandler } from '../http/handler';
import { typeName, TypePrinter } from '../inspector/type-text';
import { ChatTypes, exportedNames } from './chat-types';
import { loadQuietly } from './open-app';
import { print, remark, write } from './terminal';

const HEADER = '// Written by "toolhand types". To change it, change the server\'s code and run that command again.';

export async function types(file: string, { out, check }: { out?: string; check?: boolean }): Promise<number> {
  if (check && !out) throw new ConfigError('--check needs --out, with the file to compare.');
  const stored = out && existsSync(out) ? (readText(out) ?? '?') : '';
  if (stored.trim() && !stored.includes(HEADER))
    throw new ConfigError(`${out} was not written by toolhand types. Give --out another path, such as chat.d.ts.`);
  const text = await typesOf(file);
  if (!out) write(text);
  else if (!check) {
    mkdirSync(dirname(out), { recursive: true });
    writeFileSync(out, text);
    print(`Wrote ${out}.`);
  } else if (stored.replaceAll('\r\n', '\n').trim() === text.trim()) print(`${out} is up to date.`);
  else {
    remark(`${out} ${stored ? 'is out of date' : 'does not exist'}. Run the command again without --check.`);
    return 1;
  }
  return 0;
}

async function typesOf(file: string): Promise<string> {
  // The handler's file is often the server itself. It must take no requests, and its port may be in use.
  Server.prototype.listen = function (this: Server): Server {
    return this;
  };
  const exported = await loadQuietly(file, { preview: true });
  const handlers = handlersIn(exported);
  if (!handlers.size) throw new ConfigError(`${file} exports no chat handler. Export what chatHandler() returns.`);
  const app = new App(file, exported);
  const printer = new TypePrinter([...handlers.keys()].flatMap(exportedNames));
  const sent = new SentTypes(file);
  const declarations = [];
  for (const [prefix, handler] of handlers)
    declarations.push(...(await new ChatTypes(prefix, handler, printer, sent).declarations(app)));
  const head = `${HEADER}\nimport type { UIMessage } from 'ai';`;
  return `${[head, ...declarations, ...printer.declarations.map((one) => `export ${one}`)].join('\n\n')}\n`;
}

/** Each handler by the prefix of its types: its agent's name, followed by its own if two handlers share the agent. */
function handlersIn(exported: object): Map<string, ChatHandler> {
  const names = new Map<ChatHandler, string>();
  for (const [name, value] of Object.entries(exported))
    if (isHandler(value) && !names.has(value)) names.set(value, name);
  const stemOf = ({ agent }: ChatHandler): string => typeName(agentOf(agent).name);
  return new Map(
    [...names].map(([handler, name]) => {
      const isShared = [...names.keys()].some((other) => other !== handler && stemOf(other) === stemOf(handler));
      return [stemOf(handler) + (isShared ? typeName(name) : ''), handler];
    }),
  );
}

function isHandler(value: unknown): value is ChatHandler {
  return typeof value === 'function' && 'node' in value && 'agent' in value;
}
