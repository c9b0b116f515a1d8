import type { ApprovalRequest, EventBody, LiveEventBody, LoggedEvent, RunErrorCode } from '../core/events';
import { addUsage, type Item, NO_USAGE, type ToolResultItem, type Usage } from '../core/items';

/* The state of a conversation, and the one function that changes it. */

/** A call of the newest reply. */
export interface Call {
  readonly callId: string;
  /** Its id in the history, which is the provider's. */
  readonly toolCallId: string;
  readonly toolName: string;
  /** The arguments as the model wrote them. */
  readonly written: string;
  approval?: ApprovalRequest;
  decision?: { readonly approved: boolean; readonly reason?: string };
  started?: true;
  child?: Thread;
  result?: ToolResultItem;
}

/** A call as everything but `apply` sees it. */
export type CallRecord = Readonly<Call>;

/** One history: the main one, or a delegate's. */
export class Thread {
  items: Item[] = [];
  /** The size of the history, which stands in for its tokens. */
  bytes = 0;
  wireIds = new Set<string>();
  /** The newest reply's calls, until all have results. */
  calls = new Map<string, Call>();
  /** Deferred tools that have been found, and artifacts that the model may read. */
  found: readonly string[] = [];
  readable: readonly string[] = [];
  progress = newProgress();

  constructor(
    public agent: string,
    readonly delegateCallId?: string,
    readonly depth = 0,
  ) {}

  add(item: Item): void {
    this.items.push(item);
    this.bytes += sizeOf(item);
    if (item.role === 'assistant') item.calls?.forEach(({ id }) => this.wireIds.add(id));
  }
}

/** What a thread has done in the current run. */
interface Progress {
  turns: number;
  rejectedAnswers: number;
  unanswered: number;
  /** Agents that have made a call, and so are no longer forced to. */
  readonly callers: string[];
  transfer?: string;
  /** A tool's result that is to be the answer. */
  final?: string;
  /** The answer, and the agent whose output type it has. */
  answer?: { readonly text: string; readonly agent: string };
}

function newProgress(): Progress {
  return { turns: 0, rejectedAnswers: 0, unanswered: 0, callers: [] };
}

export interface RunState {
  readonly start: Extract<LoggedEvent, { type: 'run_started' }>;
  status: 'running' | 'paused' | 'done' | 'failed';
  failure?: RunErrorCode;
  usage: Usage;
  /** The requests that count against `maxRequests`. */
  requests: number;
  callCount: number;
  /** Every call that has asked for approval. */
  asked?: Map<string, Call>;
}

export class Conversation {
  readonly main = new Thread('');
  /** The newest run. */
  run?: RunState;
  private delegates?: Map<string, Thread>;

  thread(delegateCallId: string | undefined): Thread {
    return delegateCallId === undefined ? this.main : this.delegates!.get(delegateCallId)!;
  }

  /** Gives an event its origin: the thread, the newest run and the time. */
  locate<Body extends EventBody | LiveEventBody>(thread: Thread, body: Body): Body & Omit<LoggedEvent, 'type'> {
    const event = body as Body & { runId: string; agent: string; at: number; delegateCallId?: string };
    event.runId = this.run!.start.runId;
    event.agent = thread.agent;
    event.at = Date.now();
    if (thread.delegateCallId) event.delegateCallId = thread.delegateCallId;
    return event;
  }

  /** Folds in the next event. */
  apply(event: LoggedEvent): void {
    if (event.type === 'run_started') return this.begin(event);
    const run = this.run!;
    const thread = this.thread(event.delegateCallId);
    switch (event.type) {
      case 'reply_dropped':
      case 'summary_written':
        return charge(run, event.usage);
      case 'model_replied':
        charge(run, event.usage);
        run.callCount += event.callIds.length;
        return addReply(thread, event);
      case 'output_rejected':
        thread.progress.rejectedAnswers++;
        thread.progress.final = undefined;
        return thread.add({ role: 'user', content: event.feedback, note: 'feedback' });
      case 'approval_requested': {
        const call = thread.calls.get(event.callId)!;
        call.approval = event;
        return void (run.asked ??= new Map()).set(event.callId, call);
      }
      case 'approval_decided':
        return void (run.asked!.get(event.callId)!.decision = event);
      case 'tool_started':
        return void (thread.calls.get(event.callId)!.started = true);
      case 'tool_finished':
        this.delegates?.delete(event.callId);
        return addResult(thread, event);
      case 'handoff':
        thread.agent = event.to;
        return void (thread.progress.transfer = undefined);
      case 'delegate_started': {
        const child = new Thread(event.to, event.callId, thread.depth + 1);
        child.readable = thread.readable;
        child.add({ role: 'user', content: event.input });
        thread.calls.get(event.callId)!.child = child;
        return void (this.delegates ??= new Map()).set(event.callId, child);
      }
      case 'history_compacted':
        if (event.usage) charge(run, event.usage);
        Object.assign(thread, {
          items: [],
          bytes: 0,
          wireIds: new Set(),
          found: event.found,
          readable: event.readable,
        });
        return event.items.forEach((item) => thread.add(item));
      case 'delegate_finished':
      case 'run_finished':
        if (event.type === 'run_finished') run.status = 'done';
        return void (thread.progress.answer = { text: event.output, agent: event.agent });
      case 'run_paused':
        return void (run.status = 'paused');
      case 'run_resumed':
        if (run.status === 'failed') {
          Object.assign(thread.progress, { turns: 0, rejectedAnswers: 0 });
          run.requests = 0;
        }
        return void Object.assign(run, { status: 'running', failure: undefined });
      case 'run_failed':
        return void Object.assign(run, { status: 'failed', failure: event.code, usage: event.usage });
    }
  }

  private begin(start: RunState['start']): void {
    const { main } = this;
    this.run = { start, status: 'running', usage: NO_USAGE, requests: 0, callCount: 0 };
    main.agent = start.agent;
    main.progress = newProgress();
    if (start.files) main.readable = latest(main.readable, start.files);
    for (const item of start.input) main.add(item);
  }
}

/** The conversation that a log's events give, from a checkpoint on. */
export function fold(events: readonly LoggedEvent[]): Conversation {
  const conversation = new Conversation();
  for (const event of events) conversation.apply(event);
  return conversation;
}

function charge(run: RunState, usage: Usage): void {
  run.usage = addUsage(run.usage, usage);
  run.requests += usage.requests;
}

function addReply(thread: Thread, { item, callIds, unparsed }: Extract<LoggedEvent, { type: 'model_replied' }>): void {
  const { progress } = thread;
  thread.add(item);
  progress.turns++;
  progress.unanswered = callIds.length;
  if (callIds.length && !progress.callers.includes(thread.agent)) progress.callers.push(thread.agent);
  item.calls?.forEach((call, index) => {
    const callId = callIds[index]!;
    const written = unparsed?.[index] ?? call.arguments;
    thread.calls.set(callId, { callId, toolCallId: call.id, toolName: call.name, written });
  });
}

function addResult(thread: Thread, event: Extract<LoggedEvent, { type: 'tool_finished' }>): void {
  const { progress, calls } = thread;
  const { output: content, failure, media } = event;
  const call = calls.get(event.callId)!;
  const result = { role: 'tool', callId: call.toolCallId, content } as const;
  call.result = failure ? { ...result, failed: true } : media ? { ...result, media } : result;
  progress.transfer ??= event.transfer;
  progress.final ??= event.final;
  if (event.found) thread.found = latest(thread.found, event.found);
  if (event.overflow) thread.readable = [...thread.readable, event.overflow];
  if (event.quoted) thread.readable = latest(thread.readable, event.quoted);
  // Results join the history together, so that they are in call order however they finished.
  if (--progress.unanswered) return;
  for (const { result } of calls.values()) thread.add(result!);
  calls.clear();
}

function latest(names: readonly string[], more: readonly string[]): readonly string[] {
  return [...new Set([...names, ...more])];
}

/** What a picture or a file is taken to cost, whatever the size of its data. */
const MEDIA_BYTES = 4_000;
const ITEM_BYTES = 16;

export function sizeOf(item: Item): number {
  let bytes = ITEM_BYTES;
  if (typeof item.content === 'string') bytes += Buffer.byteLength(item.content);
  else for (const part of item.content) bytes += part.type === 'text' ? Buffer.byteLength(part.text) : MEDIA_BYTES;
  if (item.role !== 'assistant') return bytes;
  for (const call of item.calls ?? []) bytes += ITEM_BYTES + call.name.length + call.arguments.length;
  return bytes;
}
