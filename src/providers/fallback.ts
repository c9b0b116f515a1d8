import { ModelError } from '../core/errors';
import { respondInTime } from '../model/idle';
import type { HostedTool, Model, ModelReply, ModelRequest, Spent } from '../model/model';
import { isBadRequest } from '../run/steps/bad-requests';
import { reportSpent } from './shared/report-spent';
import { WatchedListener } from './shared/watched-listener';

/** Asks each of its models in turn. Any of them may get a request, so each limit is the lowest of theirs. */
export class Fallback implements Model {
  readonly members: readonly Model[];
  readonly timesOut = true;

  /** @param ask Sends a request to one of the models. Tracing wraps it, to give each model a span. */
  constructor(
    models: readonly Model[],
    private readonly ask: (model: Model, request: ModelRequest) => Promise<ModelReply> = respondInTime,
  ) {
    this.members = models.flatMap((model) => (model instanceof Fallback ? model.members : model));
  }

  get name(): string {
    return this.members[0]!.name;
  }

  get provider(): string | undefined {
    return this.members[0]!.provider;
  }

  get baseURL(): string | undefined {
    return this.members[0]!.baseURL;
  }

  get contextWindow(): number | undefined {
    return least(this.members.map((model) => model.contextWindow));
  }

  get maxTools(): number | undefined {
    return least(this.members.map((model) => model.maxTools));
  }

  verify(hostedTools: readonly HostedTool[]): void {
    for (const model of this.members) model.verify?.(hostedTools);
  }

  async respond(request: ModelRequest): Promise<ModelReply> {
    const listener = new WatchedListener(request);
    const asked = { ...request, onText: listener.onText, onArguments: listener.onArguments };
    const failures: ModelError[] = [];
    for (const model of this.members) {
      const named = ({ model: answered, provider, usage }: Spent): Spent => ({
        asked: model.name,
        model: answered ?? model.name,
        provider: provider ?? model.provider,
        usage,
      });
      const sent = { ...asked, onSpent: (spent: Spent) => request.onSpent?.(named(spent)) };
      if (request.meter) request.meter.model = model;
      try {
        const reply = await this.ask(model, sent);
        return { ...reply, ...named(reply) };
      } catch (error) {
        reportSpent(sent, {});
        if (!(error instanceof ModelError) || listener.hasStreamed || request.signal.aborted) throw error;
        if (error.contextTooLong && failures.every(isBadRequest)) throw error;
        failures.push(error);
        if (error.contextTooLong) break;
      }
    }
    // After a 4xx the runner drops part of the history. That would be wrong if a model was only down, so its status wins.
    throw new ModelError(['Every model failed.', ...failures.map(({ message }) => message)].join('\n'), {
      status: (failures.findLast((failure) => !isBadRequest(failure)) ?? failures.at(-1)!).status,
      cause: new AggregateError(failures),
    });
  }

  async close(): Promise<void> {
    await Promise.all(this.members.map(async (model) => await model.close?.()));
  }
}

function least(limits: readonly (number | undefined)[]): number | undefined {
  const known = limits.filter((limit) => limit !== undefined);
  return known.length ? Math.min(...known) : undefined;
}
