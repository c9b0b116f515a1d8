import { say } from '../core/prompts';
import { LIMITS } from './protocol';

/**
 * Runs in the sandbox before the script, and returns the functions that the worker calls. It saves the built-ins that
 * it needs first, so that a script which replaces one breaks only itself.
 */
export const PRELUDE = `(names, seed) => {
  const { parse, stringify } = JSON;
  const waiting = [];
  let calls = [], end, log = '', sent = 0;
  const plain = (_, value) =>
    typeof value === 'bigint' ? String(value) : value instanceof Set ? [...value] : value instanceof Map ? Object.fromEntries(value)
    : value instanceof Error ? String(value) : value instanceof Promise ? fail('A promise cannot be sent. Await it first.') : value;
  const fail = (message) => { throw new Error(message); };
  const call = (name) => (args = {}) => {
    const failure = new Error();
    return new Promise((resolve, reject) => {
      const json = stringify(args, plain) ?? 'null';
      if (waiting.length >= ${LIMITS.calls}) fail('A script may make ${LIMITS.calls} calls.');
      if ((sent += json.length) > ${LIMITS.outputCharacters}) fail('The arguments of the calls are too large.');
      waiting.push({ resolve, reject, failure });
      calls.push([name, json]);
    });
  };
  const known = Object.fromEntries(parse(names).map((name) => [name, call(name)]));
  globalThis.tools = new Proxy(known, {
    get: (_, name) => Object.hasOwn(known, name) ? known[name] : typeof name === 'string' && name !== 'then' ? call(name) : undefined,
  });
  const print = (...values) => {
    if (log.length < ${LIMITS.logCharacters}) log += values.map((one) => typeof one === 'string' ? one : stringify(one, plain)).join(' ') + '\\n';
  };
  globalThis.console = { log: print, info: print, warn: print, error: print };
  for (const name of ['WeakRef', 'FinalizationRegistry', 'performance', 'Atomics', 'SharedArrayBuffer']) delete globalThis[name];
  for (const { prototype } of [Number, BigInt, Date]) {
    for (const name of Object.getOwnPropertyNames(prototype).filter((name) => name.startsWith('toLocale'))) {
      prototype[name] = () => fail(name + ' is not available. Use toFixed or toISOString.');
    }
  }
  if (seed) {
    // The generator is sfc32, which keeps 128 bits of state.
    let [a, b, c, d] = seed.match(/.{8}/g).map((digits) => parseInt(digits, 16));
    const next = () => {
      const sum = (a + b + d) | 0;
      [a, b, c, d] = [b ^ (b >>> 9), (c + (c << 3)) | 0, (((c << 21) | (c >>> 11)) + sum) | 0, (d + 1) | 0];
      return sum >>> 0;
    };
    Math.random = () => (next() * 2 ** 21 + (next() >>> 11)) / 2 ** 53;
  }
  const called = (value) => typeof value !== 'function' ? value : value.length ? fail(${JSON.stringify(say.scriptNotCalled)}) : value();
  const describe = (error) => error instanceof Error ? String(error) + '\\n' + error.stack : String(stringify(error, plain));
  return {
    run(script) {
      script().then(called).then((value) => {
        const json = stringify(value, plain);
        end = json?.length > ${LIMITS.outputCharacters} ? { error: 'The returned value is too large.' } : { json };
      }).catch((error) => { end = { error: describe(error) }; });
    },
    deliver(index, kind, text) {
      if (!waiting[index]) return 'unasked';
      const { resolve, reject, failure } = waiting[index];
      waiting[index] = undefined;
      if (kind === 'failure') reject(Object.assign(failure, { message: text }));
      else resolve(kind === 'json' ? parse(text) : kind === 'text' ? text : undefined);
    },
    report(unhandled) {
      const report = stringify({ calls, unhandled: unhandled || undefined, end: end && { ...end, log: log.slice(0, ${LIMITS.logCharacters}) } });
      calls = [];
      return report;
    },
  };
}`;
