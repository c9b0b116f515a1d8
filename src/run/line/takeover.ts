import type { AgentDefinition } from '../../agent/definition';
import type { Cancellation } from '../../core/cancellation';
import type { Awaitable } from '../../core/types';
import type { LogView } from '../../log/poller';
import type { ModelRef, RunOrigin, RunRecord } from '../../log/run-record';
import type { ModelChoice } from '../../model/model';
import type { RunIdentity } from '../../tool/context';

/** What this process needs to continue a run that another process accepted. */
export interface Takeover {
  /** The agent that the run began with. */
  readonly entry: AgentDefinition;
  readonly model?: ModelChoice;
  /** Asked between steps. Once it gives true, the run is left for another process. */
  readonly shouldYield?: () => boolean;
  readonly context?: (run: RunIdentity) => unknown;
  /** Aborts with a `Left` when the run is to be left at once. */
  readonly leaving?: Cancellation;
  /** Given the promise of the work, which never rejects. */
  readonly onWork?: (work: Promise<unknown>) => void;
}

/** Says how this process would continue a run, or nothing to leave it alone. Its answer holds only for that run. */
export type Continuer = (record: RunRecord, view?: LogView) => Awaitable<Takeover | undefined>;

/** What the app has given one run in this process. */
interface Lent extends Pick<Takeover, 'entry' | 'model'> {
  readonly context?: unknown;
  readonly origin?: RunOrigin;
}

/**
 * Continues the runs of the same session and agent with what one run was given. Its context goes only to side runs and
 * to turns that no user has just sent. Another message may have had other rights, so it is continued only if it needs no
 * context. Its model goes only to runs that began with the same one.
 */
export function lender({ entry, context, model, origin: own }: Lent): Continuer {
  return ({ agent, origin, managed, parent, dueAt }) => {
    if (agent !== entry.name || managed) return undefined;
    const isMessage = !parent && dueAt === undefined;
    const lent = isMessage ? undefined : context;
    // A run from before format 3 has no origin to say whether it had a context.
    const needsContext = origin ? origin.hasContext : isMessage;
    if (needsContext && lent === undefined) return undefined;
    return { entry, context: () => lent, model: isSameModel(own?.model, origin?.model) ? model : undefined };
  };
}

function isSameModel(a: ModelRef | undefined, b: ModelRef | undefined): boolean {
  return a?.name === b?.name && a?.provider === b?.provider && a?.baseURL === b?.baseURL;
}
