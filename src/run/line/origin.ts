import { inspect } from 'node:util';
import { type AgentDefinition, teamOf } from '../../agent/definition';
import { ConfigError, messageOf } from '../../core/errors';
import { deepFreeze } from '../../core/freeze';
import type { Metadata, ModelRef, RunOrigin, RunRecord } from '../../log/run-record';
import type { Model, ModelChoice } from '../../model/model';
import { isRecord } from '../../schema/parse';
import type { RunOptions } from '../options';
import type { Services } from '../services';

/* How a run was set up, so that it goes on the same way in any process. */

const MAX_METADATA_BYTES = 8192;

/** A copy as it will come back from the store, so that a run sees the same before a pause and after it. */
export function metadataOf(given: unknown): Metadata | undefined {
  if (given === undefined) return undefined;
  let json: string;
  try {
    json = JSON.stringify(given);
  } catch (error) {
    throw new ConfigError(`metadata must be JSON: ${messageOf(error)}`);
  }
  const copy: unknown = json && JSON.parse(json);
  if (!isRecord(copy) || given instanceof Map || given instanceof Set)
    throw new ConfigError(`metadata must be a plain object, not ${inspect(given, { depth: 0, maxStringLength: 40 })}.`);
  if (Buffer.byteLength(json) > MAX_METADATA_BYTES)
    throw new ConfigError('metadata is over the limit of 8 KB. Keep larger data in your own tables, and pass its id.');
  return deepFreeze(copy);
}

/** Adds the run's model to its origin, unless a function or each agent's own option chooses the model. */
export function withModel(
  origin: RunOrigin,
  services: Services,
  entry: AgentDefinition,
  own: ModelChoice | undefined,
): RunOrigin {
  const choice = own ?? services.options.model;
  if (typeof choice === 'function' || [...teamOf(entry).values()].every(({ options }) => options.model)) return origin;
  const { name, provider, baseURL } = services.model(choice);
  const [byName, isDefault] = [typeof choice !== 'object' || undefined, own === undefined || undefined];
  return { ...origin, model: { name, provider, baseURL, byName, isDefault } };
}

/**
 * The model and settings with which a stored run goes on. Throws rather than send its history to another model.
 * @param given What the caller names now, which is taken as it is.
 */
export function modelFor(
  services: Services,
  { runId, origin = {} }: RunRecord,
  given: Pick<RunOptions, 'model' | 'modelSettings'> = {},
): Pick<RunOptions, 'model' | 'modelSettings'> {
  const { model: began } = origin;
  const { modelSettings = origin.modelSettings } = given;
  if (given.model !== undefined || !began) return { model: given.model, modelSettings };
  const own = services.options.model;
  const current = typeof own === 'function' ? undefined : services.model(undefined);
  if (current ? isSame(began, current) : began.isDefault) return { modelSettings };
  if (began.byName && isSame(began, services.model(began.name))) return { model: began.name, modelSettings };
  // A deploy may move the runner to a newer model of the same provider.
  if (began.isDefault && began.provider && began.provider === current?.provider && began.baseURL === current.baseURL)
    return { modelSettings };
  throw new ConfigError(
    `Run ${runId} began with the model ${began.name}, which this runner does not have. Pass model to resume, or make the runner's model a function.`,
  );
}

function isSame(began: ModelRef, { name, provider, baseURL }: Model): boolean {
  return began.name === name && began.provider === provider && (began.isDefault ?? began.baseURL === baseURL);
}
