import type { LeaseReply, LogHead, Runner, RunRecord, Store } from 'toolhand';
import type { LogView, Watch } from '../../src/log/poller';

/* Faults that toolhand has had, put back from outside, to show that the simulation finds them. */

export interface Sabotage {
  /** Methods that replace those of the store. */
  store?(store: Store): Partial<Store>;
  runner?(runner: Runner): void;
}

/** Changes every head of a log that the store gives. */
function withHeads(store: Store, change: (head: LogHead) => Partial<LogHead>): Partial<Store> {
  return {
    poll: async (watches) => (await store.poll(watches)).map((head) => head && { ...head, ...change(head) }),
    async acquire(request, wait) {
      const reply = await store.acquire(request, wait);
      const { head } = reply as LeaseReply;
      return head ? { ...(reply as LeaseReply), head: { ...head, ...change(head) } } : reply;
    },
  };
}

const acceptedAt = new Map<string, number>();

export const SABOTAGES: Record<string, [found: RegExp, sabotage: Sabotage]> = {
  "a replica's clock orders the line": [
    /in the order/,
    {
      store(store) {
        const heads = withHeads(store, ({ line }) => ({
          line: line.toSorted((a, b) => acceptedAt.get(a.runId)! - acceptedAt.get(b.runId)!),
        }));
        return {
          ...heads,
          acquire(request, wait) {
            if (request.reserve) acceptedAt.set(request.reserve.run.runId, request.reserve.run.createdAt);
            return heads.acquire!(request, wait);
          },
        };
      },
    },
  ],

  'Stop misses a message that is in its guardrail': [
    /after a stop/,
    {
      store: (store) => ({
        listRuns: async (filter) => (await store.listRuns(filter)).filter(({ status }) => status !== 'reserved'),
      }),
    },
  ],

  'a queued message outlives the deletion of its user': [
    /deletion/,
    {
      store: (store) => ({
        async deleteUser(userId) {
          const queued = await store.listRuns({ userId, status: ['queued'] });
          const newRuns = (await Promise.all(queued.map(({ runId }) => store.getRun(runId)))) as RunRecord[];
          await store.deleteUser(userId);
          await store.commit({ newRuns });
        },
      }),
    },
  ],

  'closing fails the runs at work': [
    /failed with aborted/,
    {
      runner({ services: { jobs } }) {
        const [close, track, signal] = [jobs.close.bind(jobs), jobs.track.bind(jobs), new AbortController()];
        jobs.track = (job, _, cancellation) => track(job, signal.signal, cancellation);
        jobs.close = (graceMs) => (signal.abort(), close(graceMs));
      },
    },
  ],

  'live holders get no time to renew after an outage': [
    /which is alive/,
    {
      runner({ services: { poller } }) {
        const watch = poller.watch.bind(poller);
        poller.watch = (...args) => {
          const watching = watch(...args);
          const hasty = (view: LogView) => (view.lease === 'lapsed' ? { ...view, dead: new Set([view.holder]) } : view);
          const next: Watch['next'] = async (isWanted) => {
            const view = await watching.next(isWanted && ((seen) => isWanted(hasty(seen))));
            return view && hasty(view);
          };
          return { ...watching, next };
        };
      },
    },
  ],

  'a resume moves a run to the model of the runner': [
    /another model/,
    {
      store: (store) => ({
        async getRun(runId) {
          const record = await store.getRun(runId);
          return record && { ...record, origin: { ...record.origin, model: undefined } };
        },
      }),
    },
  ],

  'a queued message is not acknowledged before its turn': [
    /not acknowledged/,
    {
      store: (store) => ({
        async acquire(request, wait) {
          const isBusy = async () => (await store.listRuns({ logId: request.log.id, status: ['running'] })).length;
          while (request.reserve && (await isBusy())) await new Promise((resolve) => setTimeout(resolve, 100));
          return store.acquire(request, wait);
        },
      }),
    },
  ],
};
