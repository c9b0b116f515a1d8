import { randomUUID } from 'node:crypto';
import { inspect } from 'node:util';
import type { App } from '../app/app';
import { type AppCallOptions, callInApp } from '../app/direct-call';
import { findTool, toolGroupsOf } from '../app/tools';
import { ConfigError } from '../core/errors';
import type { Approval } from '../core/events';
import { filesOf, viewFile } from './files';
import type { LiveApp } from './live-app';
import type { CallView, Input } from './protocol';

const MAX_KEPT = 100;

interface TriedCall {
  readonly controller: AbortController;
  /** Set once the call is over. Rejects if it could not be made. */
  outcome?: Promise<CallView>;
  /** The newest, as JSON. */
  progress?: string;
}

/** The calls that are made from the Tools form. */
export class TriedCalls {
  private readonly calls = new Map<string, TriedCall>();

  constructor(
    private readonly live: LiveApp,
    private readonly onChange: () => void,
  ) {}

  start(input: Input<'startCall'>): string {
    const callId = randomUUID();
    const call: TriedCall = { controller: new AbortController() };
    const [oldest] = [...this.calls].find(([, { outcome }]) => outcome) ?? [];
    if (this.calls.set(callId, call).size > MAX_KEPT) this.calls.delete(oldest!);
    const progress = (data: unknown): void => {
      call.progress = JSON.stringify(data);
      this.onChange();
    };
    const outcome = this.live.use((app) => tryCall(app, input, { signal: call.controller.signal, progress }));
    const end = (): void => {
      call.outcome = outcome;
      this.onChange();
    };
    outcome.then(end, end);
    return callId;
  }

  get(callId: string): TriedCall {
    const call = this.calls.get(callId);
    if (!call) throw new ConfigError('The outcome of this call is no longer kept. Run it again.');
    return call;
  }
}

async function tryCall(app: App, input: Input<'startCall'>, options: AppCallOptions): Promise<CallView> {
  const { group, name, arguments: json, approved, files } = input;
  const tool = findTool((await toolGroupsOf(app)).slice(group, group + 1), name);
  let awaiting: string | undefined;
  const approve = (request: Approval): boolean => {
    const { arguments: args, details } = request;
    const shown = JSON.stringify(details === undefined ? args : { arguments: args, details });
    if (shown !== approved) awaiting = shown;
    return shown === approved;
  };
  const started = Date.now();
  const outcome = await callInApp(app, tool, json, { ...options, approve, files: filesOf(files) });
  const { reason, hidden } = outcome.kind === 'failed' ? outcome : {};
  const media = outcome.kind === 'returned' ? outcome.attachments?.map(viewFile) : undefined;
  const error = hidden && inspect(hidden.error);
  return { output: outcome.output, media, reason, error, ms: Date.now() - started, awaiting };
}
