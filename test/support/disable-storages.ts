import { AsyncLocalStorage } from 'node:async_hooks';

/*
 * On Node 20, each AsyncLocalStorage that is enabled slows every promise in the process. A Jest worker loads the source
 * anew for each test file, so those of earlier files would pile up.
 */

const used = new Set<AsyncLocalStorage<unknown>>();
const { run } = AsyncLocalStorage.prototype;

AsyncLocalStorage.prototype.run = function (this: AsyncLocalStorage<unknown>, ...args: Parameters<typeof run>) {
  used.add(this);
  return run.apply(this, args);
} as typeof run;

afterAll(() => {
  AsyncLocalStorage.prototype.run = run;
  for (const storage of used) storage.disable();
});
