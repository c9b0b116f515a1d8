/** The part of an undici dispatcher that `fetch` uses. */
export interface Dispatcher {
  readonly isMockActive?: boolean;
  dispatch(options: object, handler: object): boolean;
}

const [GLOBAL, GLOBAL_SINCE_8] = [1, 2].map((version) => Symbol.for(`undici.globalDispatcher.${version}`));

/**
 * Node's `fetch` gives up after five minutes of silence, whatever `timeout` says. This lifts that limit for one
 * request, and sends it through `given` or the process's dispatcher, so that a proxy still applies.
 */
export function withoutTimeouts(given: Dispatcher | undefined): Dispatcher {
  const { runInThisContext } = require('node:vm') as typeof import('node:vm');
  // Under jest, `globalThis` is not the one that `fetch` sees.
  const globals = runInThisContext('globalThis') as Record<symbol, Dispatcher | undefined>;
  return {
    get isMockActive(): boolean | undefined {
      return (given ?? globals[GLOBAL!])?.isMockActive;
    },
    dispatch(options, handler) {
      const dispatcher = given ?? (('onRequestStart' in handler && globals[GLOBAL_SINCE_8!]) || globals[GLOBAL!]!);
      return dispatcher.dispatch({ ...options, headersTimeout: 0, bodyTimeout: 0 }, handler);
    },
  };
}
