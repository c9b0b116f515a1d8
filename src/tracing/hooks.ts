import { messageOf } from '../core/errors';
import { loadPeer } from '../core/peers';
import type { Hooks } from '../run/hooks';
import type { RunnerOptions } from '../run/options';
import type { Api } from './run-tracer';

/** Where every 1.x copy of `@opentelemetry/api` keeps what has been registered. */
const REGISTRY = Symbol.for('opentelemetry.js.api.1');

let api: Api | null | undefined;

/** One run's hooks, with those that trace it. Without a registered OpenTelemetry SDK nothing is added or loaded. */
export function withTracing(hooks: readonly Hooks[], { traceContent = false }: RunnerOptions): readonly Hooks[] {
  if (!(globalThis as { [REGISTRY]?: { trace?: unknown } })[REGISTRY]?.trace) return hooks;
  if (api === undefined) api = loadApi();
  if (!api) return hooks;
  const { RunTracer } = require('./run-tracer') as typeof import('./run-tracer');
  const tracer = new RunTracer(api, traceContent);
  // A request is traced innermost, as it is really made: a hook may change its model, repeat it or answer it.
  return [tracer, ...hooks, { aroundModel: (request, next, ctx) => tracer.traceRequest(request, next, ctx) }];
}

/** An SDK can be injected from outside the app, with a copy of the API that we cannot reach. Runs must still work. */
function loadApi(): Api | null {
  try {
    return loadPeer('@opentelemetry/api', "toolhand's tracing", () => require('@opentelemetry/api') as Api);
  } catch (error) {
    process.emitWarning(messageOf(error));
    return null;
  }
}
