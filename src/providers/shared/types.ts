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

/** A reply with its generated files loaded, for the model that generated them. */
export interface ShownReply extends AssistantItem {
  readonly parts?: readonly Part[];
}
