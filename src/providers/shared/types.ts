import type { AssistantItem, Part, ToolResultItem } from '../../core/items';
import type { JsonSchema } from '../../core/types';
import type { ModelReply, ModelRequest } from '../../model/model';

export type Fields = Record<string, unknown>;

export type Listener = Pick<ModelRequest, 'onText' | 'onReasoning' | 'onArguments'>;

export type Respond = (request: ModelRequest) => Promise<ModelReply>;

/** A schema as it is sent. */
export interface WireSchema {
  readonly schema: JsonSchema;
  readonly strict: boolean;
}

/** A result with its media loaded, for an API that takes media inside a result. */
export interface ShownResult extends ToolResultItem {
  readonly parts?: readonly Part[];
}

/** A reply with the files that its model generated, in order. A file that is left out of the request is `undefined`. */
export interface ShownReply extends AssistantItem {
  readonly parts?: readonly (Part | undefined)[];
}
