import type {
  Bill,
  CallOutcome,
  EventBody,
  LiveEventBody,
  LoggedEvent,
  Outstanding,
  RunErrorCode,
} from '../core/events';
import { addUsage, isViewable, type Item, type Media, NO_USAGE, requestIn, type Usage } from '../core/items';
import { say } from '../core/prompts';
import { resultItem, WITHDRAW_TOOL } from './outstanding';
import { type Call, type EventOf, newProgress, Thread } from './thread';
import { billIn } from './usage';

/* The state of a conversation, and the one function that changes it. */

export interface RunState {
  readonly start: EventOf<'run_started'>;
  status: 'running' | 'paused' | 'overtaken' | 'done' | 'failed';
  failure?: RunErrorCode;
  /** The provider refused its input. That input leaves the history, unless the run is resumed. */
  withdrawn?: true;
  /** The run before it ended because the provider refused a request. */
  readonly followsRefusal: boolean;
  refused?: true;
  /** What had been streamed of the reply on which it failed. */
  cutText?: string;
  /** The `temp:` keys that it has set, whose values another process does not have. */
  tempKeys?: readonly string[];
  usage: Usage;
  readonly bills: Bill[];
  /** The files that its models generated. */
  media?: readonly Media[];
  /** The requests that count against `maxRequests`. */
  requests: number;
  /** Its delegates' too, in the order made. */
  readonly calls: Call[];
  /** Every call that has asked for an approval or an answer. */
  asked?: Map<string, Call>;
}

export class Conversation {
  readonly main = new Thread('');
  /** The newest run. */
  run?: RunState;
  outstanding: readonly Outstanding[] = [];
  private children?: Map<string, Thread>;

  thread(delegateCallId: string | undefined): Thread {
    return delegateCallId === undefined ? this.main : this.children!.get(delegateCallId)!;
  }

  /** The main history as the next message will find it. */
  get history(): readonly Item[] {
    const { items, progress } = this.main;
    const { refused, withdrawn, failure, cutText } = this.run ?? {};
    if (cutText && !refused && failure !== 'refusal') return [...items, { role: 'assistant', content: cutText }];
    if (!refused || (failure === 'model' && !withdrawn)) return items;
    // The model or its content filter refused the newest results, and would refuse them again.
    if (!withdrawn)
      return withoutResults(
        items,
        items.findLastIndex(({ role }) => role === 'assistant'),
        items.length,
      );
    const [start, end] = requestIn(items, progress.request);
    return items.toSpliced(start, end - start);
  }

  /** Stamps an event with the newest run's id, the thread and the time. */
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
    const bill = billIn(event);
    if (bill) charge(run, bill);
    this.keepWithCall(event, thread);
    const temporary = 'stateKeys' in event && event.stateKeys?.filter((key) => key.startsWith('temp:'));
    if (temporary && temporary.length) run.tempKeys = [...new Set([...(run.tempKeys ?? []), ...temporary])];
    switch (event.type) {
      case 'reply_dropped':
        if (thread) Object.assign(thread, { dropped: event.usage, window: event.window ?? thread.window });
        return;
      case 'reply_cut':
        run.cutText = event.text;
        return;
      case 'model_replied':
        run.cutText = undefined;
        return addReply(run, thread, event);
      case 'output_rejected':
        thread.progress.rejectedAnswers++;
        thread.progress.final = undefined;
        return thread.add({ role: 'user', content: event.feedback, note: 'feedback' });
      case 'tools_found':
        return thread.offer(event.found, undefined, thread.items.length);
      case 'approval_requested':
      case 'question_asked': {
        const call = thread.calls.get(event.callId)!;
        Object.assign(call, event.type === 'question_asked' ? { question: event } : { approval: event });
        (run.asked ??= new Map()).set(event.callId, call);
        return;
      }
      case 'approval_decided': {
        const { edited } = event;
        const call = run.asked!.get(event.callId)!;
        const { written, approval } = call;
        Object.assign(call, { decision: event }, edited && { ...edited, unedited: { written, approval } });
        return;
      }
      case 'edit_pinned':
        thread.calls.get(event.callId)!.pinned = event;
        return;
      case 'question_answered':
        run.asked!.get(event.callId)!.answer = event;
        return;
      case 'tool_started':
        if (!event.readOnly && !thread.calls.get(event.callId)!.started) thread.script?.writes.push(event);
        if (event.repaired ?? event.decoded)
          Object.assign(thread.calls.get(event.callId)!, { repaired: event.repaired, decoded: event.decoded });
        thread.calls.get(event.callId)!.started = true;
        return;
      case 'tool_finished':
        if (event.scheduled ?? event.withdrew) this.changeOutstanding(scheduledBy(event), event.withdrew);
        if (thread.progress.isSide) thread.calls.get(event.callId)!.finished = event;
        this.children?.delete(event.callId);
        return addResult(thread, event);
      case 'call_set_aside':
        this.changeOutstanding([event.outstanding]);
        thread.calls.get(event.callId)!.isSetAside = true;
        this.children?.delete(event.callId);
        return addResult(thread, { ...event, type: 'tool_finished' });
      case 'run_overtaken':
        run.status = 'overtaken';
        return;
      case 'handoff':
        thread.agent = event.to;
        thread.progress.transfer = undefined;
        return;
      case 'delegate_started': {
        const child = new Thread(event.to, event.callId, thread.depth + 1);
        child.readable = thread.readable;
        child.progress = newProgress(1);
        child.add({ role: 'user', content: event.input });
        return this.branch(thread, child);
      }
      case 'script_started': {
        const script = { at: event.at, seed: event.seed, calls: [], results: [], writes: [], characters: 0 };
        return this.branch(thread, new Thread(thread.agent, event.callId, thread.depth, script));
      }
      case 'script_called': {
        const { callId, toolName, arguments: written, agent } = event;
        thread.script!.calls.push(event);
        thread.progress.unanswered++;
        return addCall(run, thread, { callId, toolCallId: callId, toolName, written, agent });
      }
      case 'history_compacted':
        thread.counted = undefined;
        return thread.restate(event);
      case 'history_omitted':
        thread.omitted = event.omitted;
        return;
      case 'history_cleared': {
        const stubs = new Map(event.stubs);
        const items = thread.items.map((item, place) =>
          stubs.has(place) ? { ...item, content: stubs.get(place)! } : item,
        );
        thread.counted = undefined;
        return thread.restate({
          ...thread.state,
          items,
          readable: [...thread.readable, event.artifact],
          joined: undefined,
        });
      }
      case 'history_restated':
        return thread.restate(event);
      case 'history_rewound':
        this.outstanding = event.outstanding ?? [];
        Object.assign(run, { refused: undefined, withdrawn: undefined, failure: run.failure && 'superseded' });
        run.cutText = undefined;
        Object.assign(thread, { agent: event.agent, counted: undefined, progress: newProgress() });
        return thread.restate({ ...event, items: [...thread.items.slice(0, event.kept ?? 0), ...event.items] });
      case 'delegate_finished':
      case 'run_finished':
        if (event.type === 'run_finished') run.status = 'done';
        thread.progress.answer = { text: event.output, agent: event.agent };
        return;
      case 'run_paused':
        Object.assign(run, { status: 'paused', tempKeys: event.tempKeys });
        return;
      case 'run_resumed':
        if (run.status === 'failed') {
          Object.assign(thread.progress, { turns: 0, rejectedAnswers: 0 });
          run.requests = 0;
        }
        Object.assign(run, {
          status: 'running',
          failure: undefined,
          withdrawn: undefined,
          refused: undefined,
          cutText: undefined,
        });
        return;
      case 'run_failed': {
        const { code: failure, usage, refused, withdrawn } = event;
        Object.assign(run, { status: 'failed', failure, usage, refused, withdrawn });
        return;
      }
    }
  }

  private keepWithCall(event: LoggedEvent, thread: Thread | undefined): void {
    const callId = 'callId' in event ? event.callId : undefined;
    // A decision is logged on the main thread, however deep its call is.
    const owner =
      event.type === 'approval_decided' || event.type === 'question_answered' ? this.holderOf(callId!) : thread;
    const root = owner?.root ?? (callId === undefined ? undefined : this.main.calls.get(callId));
    if (root) (root.events ??= []).push(event);
  }

  private holderOf(callId: string): Thread | undefined {
    return [...(this.children?.values() ?? [])].find(({ calls }) => calls.has(callId));
  }

  /** Also offers the model the tool that withdraws outstanding work. */
  private changeOutstanding(added: readonly Outstanding[], removed?: string): void {
    const { main } = this;
    // A side run's log repeats the events of its call, whose reminders it has been told of already.
    const fresh = added.filter((entry) => !this.outstanding.some(({ runId }) => runId === entry.runId));
    this.outstanding = [...this.outstanding.filter(({ runId }) => runId !== removed), ...fresh];
    main.offer([WITHDRAW_TOOL], undefined, main.items.length + main.calls.size);
  }

  private branch(parent: Thread, child: Thread): void {
    child.root = parent.root ?? parent.calls.get(child.delegateCallId!);
    parent.calls.get(child.delegateCallId!)!.child = child;
    (this.children ??= new Map()).set(child.delegateCallId!, child);
  }

  private leaveOutRefused(): void {
    const { main, history: items } = this;
    if (items !== main.items) main.restate({ ...main.state, items, joined: undefined });
  }

  private begin(start: RunState['start']): void {
    const { main } = this;
    const { input, files, agent, cause, side, outstanding } = start;
    if (this.run?.refused) this.leaveOutRefused();
    else if (this.run?.cutText) for (const item of this.history.slice(main.items.length)) main.add(item);
    const followsRefusal = this.run?.refused === true && this.run.failure === 'model';
    this.run = { start, status: 'running', followsRefusal, usage: NO_USAGE, bills: [], requests: 0, calls: [] };
    main.agent = agent;
    // Without a session, the input begins with the conversation so far.
    main.progress = newProgress(
      input.length - 1 - input.findLastIndex(({ role }) => role === 'assistant' || role === 'tool'),
    );
    for (const item of input) main.add(item);
    if (files) main.offer(undefined, files, main.items.length);
    // A forced `toolChoice` is for a user's message. Here it would repeat the call that brought the news.
    if (cause) main.progress.callers = [agent];
    if (cause?.outcome) addEffects(main, cause.outcome);
    this.outstanding = [];
    if (outstanding?.length) this.changeOutstanding(outstanding);
    if (!side) return;
    main.progress.isSide = true;
    main.offer(side.found, side.readable, 0);
    this.run.tempKeys = side.tempKeys;
  }
}

/** The conversation that a log's events give, from a checkpoint on. */
export function fold(events: readonly LoggedEvent[]): Conversation {
  const conversation = new Conversation();
  for (const event of events) conversation.apply(event);
  return conversation;
}

/** The history with a note in place of the results between two places. */
function withoutResults(items: readonly Item[], after: number, before: number): Item[] {
  return items.map((item, index) =>
    item.role === 'tool' && index > after && index < before
      ? { ...item, content: say.refusedResult, media: undefined }
      : item,
  );
}

function charge(run: RunState, bill: Bill): void {
  run.usage = addUsage(run.usage, bill.usage);
  run.requests += bill.usage.requests;
  run.bills.push(bill);
}

function addReply(run: RunState, thread: Thread, event: EventOf<'model_replied'>): void {
  const { item, callIds, unparsed, hostedCalls } = event;
  const { progress, agent } = thread;
  // Some providers refuse a history with an empty reply.
  if (item.content.trim() || item.calls || item.media || hostedCalls?.length) thread.add(item);
  if (item.media) run.media = [...(run.media ?? []), ...item.media];
  addCount(thread, event);
  progress.turns++;
  progress.unanswered = callIds.length;
  if (item.content) progress.spoke = true;
  if (callIds.length && !progress.callers.includes(agent)) progress.callers = progress.callers.concat(agent);
  item.calls?.forEach(({ id: toolCallId, name: toolName, arguments: text }, index) => {
    addCall(run, thread, { callId: callIds[index]!, toolCallId, toolName, written: unparsed?.[index] ?? text, agent });
  });
}

function addCount(thread: Thread, { usage, requestBytes: bytes, window }: EventOf<'model_replied'>): void {
  thread.counted = bytes && usage.inputTokens > usage.cachedTokens ? { tokens: usage.inputTokens, bytes } : undefined;
  // If the provider accepted a request well over the assumed context window, the assumption was wrong.
  thread.window =
    window ?? (thread.window && usage.inputTokens > thread.window.tokens * 1.1 ? undefined : thread.window);
}

function addCall(run: RunState, thread: Thread, call: Call): void {
  thread.calls.set(call.callId, call);
  run.calls.push(call);
}

function scheduledBy({ scheduled = [] }: EventOf<'tool_finished'>): Outstanding[] {
  return scheduled.map(({ runId, at, message }) => ({ runId, summary: say.reminder(at, message) }));
}

function addEffects(thread: Thread, { transfer, final, found, overflow, quoted, media }: CallOutcome): void {
  thread.progress.transfer ??= transfer;
  thread.progress.final ??= final;
  if (!found && !overflow && !quoted && !media) return;
  const documents = media?.flatMap(({ name, mimeType }) => (isViewable(mimeType) ? [] : name));
  thread.offer(found, [overflow ?? [], quoted ?? [], documents ?? []].flat(), thread.items.length + thread.calls.size);
}

function addResult(thread: Thread, event: EventOf<'tool_finished'>): void {
  const { progress, calls, script } = thread;
  const call = calls.get(event.callId)!;
  call.result = resultItem(call.toolCallId, event);
  call.failure = event.failure;
  call.child = call.events = undefined;
  progress.unanswered--;
  if (script) {
    script.results.push(event);
    script.characters += event.output.length;
    return;
  }
  addEffects(thread, event);
  // Results join the history together, so that they are in call order however they finished.
  if (progress.unanswered) return;
  for (const { result } of calls.values()) thread.add(result!);
  calls.clear();
}
