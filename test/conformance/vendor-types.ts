/* eslint-disable @typescript-eslint/no-explicit-any -- Request bodies are any JSON. */
/* Compiles request bodies against the types of each vendor's own SDK. */
import { join } from 'node:path';
import ts from 'typescript';
import type { Wire } from '../providers/targets';

export type TypedWire = Exclude<Wire, 'gateway'>;

const PRELUDE = `
import type { MessageCreateParams } from '@anthropic-ai/sdk/resources/beta/messages/messages';
import type { ConverseRequest } from '@aws-sdk/client-bedrock-runtime';
import type { Content, GenerationConfig, ThinkingLevel, Tool, ToolConfig, Type } from '@google/genai';
import type { ChatCompletionCreateParams } from 'openai-7/resources/chat/completions';
import type { ResponseCreateParams } from 'openai-7/resources/responses/responses';

// In JSON, an enum's member is its text and bytes are base64.
// Google's provider writes thinking levels and types in lower case. A member that may be any JSON is left as it is.
type Json<T> = T extends Uint8Array ? string
  : T extends ThinkingLevel | Type ? Lowercase<\`\${T}\`>
  : T extends string ? \`\${T}\`
  : T extends object ? { [K in keyof T]: null extends T[K] ? T[K] : Json<T[K]> }
  : T;

interface Bodies {
  messages: MessageCreateParams;
  // The model is in the path.
  converse: Json<Omit<ConverseRequest, 'modelId'>>;
  // Google's SDK has types for a body's parts, and none for the whole.
  generate: Json<{ contents: Content[]; systemInstruction?: Content; tools?: Tool[]; toolConfig?: ToolConfig; generationConfig?: GenerationConfig }>;
  chat: ChatCompletionCreateParams;
  responses: ResponseCreateParams;
}
`.replaceAll(/\/\/.*|\n/g, ' ');

/** Collects bodies. It keeps only those with a field or a kind of part that no earlier one had, to keep compiling quick. */
export class BodyCollection {
  private readonly kept: { wire: TypedWire; title: string; body: unknown }[] = [];
  private readonly shapes = new Set<string>();

  get wires(): TypedWire[] {
    return [...new Set(this.kept.map(({ wire }) => wire))].sort();
  }

  add(wire: TypedWire, title: string, body: unknown): void {
    const before = this.shapes.size;
    this.addShapes(wire, body);
    if (this.shapes.size > before) this.kept.push({ wire, title, body });
  }

  /** The compiler's errors. */
  problems(): string[] {
    const lines = this.kept.map(({ wire, body }, at) => `const b${at}: Bodies['${wire}'] = ${JSON.stringify(body)};`);
    const path = join(__dirname, 'bodies.mts');
    const options = { strict: true, skipLibCheck: true, module: ts.ModuleKind.NodeNext, types: ['node'] };
    const host = ts.createCompilerHost(options);
    host.readFile = (name) => (name === path ? [PRELUDE, ...lines].join('\n') : ts.sys.readFile(name));
    const program = ts.createProgram([path], options, host);
    const file = program.getSourceFile(path)!;
    return program.getSemanticDiagnostics(file).map(({ start = 0, messageText }) => {
      const title = this.kept[file.getLineAndCharacterOfPosition(start).line - 1]?.title;
      const words = ts.flattenDiagnosticMessageText(messageText, '\n').split('\n').at(-1)!.trim();
      return `${title}: ${words.slice(0, 300)} At: ${file.text.slice(start, start + 200).split('\n')[0]}`;
    });
  }

  private addShapes(path: string, value: any): void {
    if (typeof value !== 'object' || !value) {
      this.shapes.add(`${path}=${/^[\w/-]{1,24}$/.test(value) && !/id$/i.test(path) ? value : typeof value}`);
    } else if (Array.isArray(value)) {
      for (const each of value) this.addShapes(`${path}[]`, each);
    } else {
      const keys = Object.keys(value);
      for (const key of keys) this.addShapes(`${path}{${keys}}.${key}`, value[key]);
    }
  }
}
