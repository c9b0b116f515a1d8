import { ConfigError } from '../../core/errors';
import type { AiSdkModel, Model, ModelReply } from '../../model/model';
import type { AiSdkOptions } from '../choose';

export class Adapter implements Model {
  readonly name: string;

  constructor(
    model: AiSdkModel,
    readonly options: AiSdkOptions,
  ) {
    this.name = model.modelId;
  }

  respond(): Promise<ModelReply> {
    return Promise.reject(new ConfigError('The AI SDK adapter is not built yet.'));
  }
}
