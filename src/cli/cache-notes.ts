import { type CacheBreak, CacheWatch } from '../app/cache-watch';
import { type Bill, isLive, type RunEvent } from '../core/events';
import { dollars } from '../inspector/dollars';
import type { Hooks } from '../run/hooks';
import { counted, remark } from './terminal';

/** A hook that tells where the app lost the provider's cache. It needs no `debug`, so no instructions are stored. */
export class CacheNotes implements Hooks {
  private readonly watch: CacheWatch;
  private readonly found: CacheBreak[] = [];

  constructor(priceOf: (bill: Bill) => number | undefined) {
    this.watch = new CacheWatch(priceOf);
  }

  readonly aroundModel: Hooks['aroundModel'] = ({ model, instructions, tools, joinedAt = [] }, next, ctx) => {
    const { agent, delegateCallId } = ctx.thread;
    const request = { model: model.name, instructions, tools: tools.map(({ name }) => name), joined: [...joinedAt] };
    this.watch.add({ type: 'model_requested', runId: ctx.runId, agent, delegateCallId, at: Date.now(), ...request });
    return next();
  };

  onEvent(event: RunEvent): void {
    const found = !isLive(event) && this.watch.add(event);
    if (found && found.tokens) this.found.push(found);
  }

  /** Prints the cache misses found since the last call. */
  print(): void {
    for (const { instructions, tools, tokens, cost } of this.found.splice(0)) {
      const names = tools && [...tools.added.map((name) => `+${name}`), ...tools.removed.map((name) => `-${name}`)];
      const changes = [
        instructions && 'the instructions',
        names && `the tool list (${names.join(' ') || 'its order'})`,
      ];
      const price = cost ? `, ${dollars(cost)}` : '';
      const changed = changes.filter(Boolean).join(' and ');
      remark(['yellow', '  cache lost: '], ['dim', `${changed} changed, about ${counted(tokens, 'token')}${price}`]);
    }
  }
}
