import { messageOf } from '../core/errors';
import { loadPeer } from '../core/peers';
import type { Hooks } from '../run/hooks';
import type { RunnerOptions } from '../run/options';
import type { OpenTelemetryApi } from './run-tracer';

/** Where every 1.x copy of `@opentelemetry/api` keeps what has been registered. */
const REGISTRY = Symbol.for('opentelemetry.js.api.1');

let api: OpenTelemetryApi | null | undefined;

/** Adds the tracing hooks to a run's hooks. Without a registered OpenTelemetry SDK nothing is added or loaded. */
export function withTracing(hooks: readonly Hooks[], { traceContent = false }: RunnerOptions): readonly Hooks[] {
  if (!(globalThis as { [REGISTRY]?: { trace?: unknown } })[REGISTRY]?.trace) return hooks;
  if (api === undefined) api = loadApi();
  if (!api) return hooks;
  const { RunTracer } = require('./run-tracer') as typeof import('./run-tracer');
  const tracer = new RunTracer(api, traceContent);
  // Requests are traced by the last hook, because an earlier one may change the model, retry, or answer by itself.
  return [tracer, ...hooks, { aroundModel: (request, next, ctx) => tracer.traceRequest(request, next, ctx) }];
}

/** Auto-instrumentation can register an SDK although the app has not installed the API. Runs then go on untraced. */
function loadApi(): OpenTelemetryApi | null {
  try {
    return loadPeer<OpenTelemetryApi>('@opentelemetry/api', "toolhand's tracing", () => require('@opentelemetry/api'));
  } catch (error) {
    process.emitWarning(messageOf(error));
    return null;
  }
}
