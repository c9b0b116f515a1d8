import type { Awaitable, JsonSchema } from '../core/types';

/* The parts of the AI SDK's types that we use. They cover versions 6 and 7, neither of which is a dependency. */

/** Marks the AI SDK's own `Schema` objects. */
export const AI_SCHEMA = Symbol.for('vercel.ai.schema');

export interface AiMessage {
  readonly role: string;
  readonly content: unknown;
}

/** The second argument of a tool's `execute` and `needsApproval`. */
export interface AiCallOptions {
  readonly toolCallId?: string;
  readonly messages?: readonly AiMessage[];
  readonly abortSignal?: AbortSignal;
  /** Only Mastra passes this, and only to `execute`. */
  readonly suspend?: unknown;
  /** Mastra's own context for the run. */
  readonly requestContext?: object;
}

/** What `toModelOutput` gives for a result. */
export type AiModelOutput =
  { type: 'text'; value: string } | { type: 'content'; value: ({ type: 'text'; text: string } | AiFilePart)[] };

export type AiFilePart =
  | { type: 'image-data'; data: string; mediaType: string }
  | { type: 'file-data'; data: string; mediaType: string; filename: string };

/** What we read of an AI SDK tool. */
export interface ForeignTool {
  readonly name: string;
  readonly type?: string;
  readonly id?: string;
  readonly args?: object;
  readonly isProviderExecuted?: boolean;
  readonly description?: string | ((options: object) => string);
  readonly inputSchema?: unknown;
  readonly outputSchema?: unknown;
  readonly inputExamples?: readonly { readonly input: object }[];
  readonly needsApproval?: boolean | ((input: unknown, options: object) => Awaitable<boolean>);
  readonly execute?: (input: unknown, options: object) => unknown;
  readonly toModelOutput?: (result: object) => Awaitable<{ type: string; value?: unknown; reason?: string }>;
}

export interface ForeignPart {
  readonly type: string;
  readonly text?: string;
  readonly url?: string;
  /** Base64. Version 7 wraps it, or gives a URL or text in its place. */
  readonly data?: string | { readonly data?: string | Uint8Array; readonly url?: URL; readonly text?: string };
  readonly mediaType?: string;
  readonly filename?: string;
}

/** The AI SDK's own form of a schema, which `jsonSchema()` and `zodSchema()` make. */
export interface ForeignSchema {
  readonly jsonSchema: JsonSchema;
  readonly validate?: (value: unknown) => Awaitable<{ success: boolean; value?: unknown; error?: unknown }>;
}
