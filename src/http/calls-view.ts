import type { OpenQuestion, RunEvent } from '../core/events';
import type { Policy } from './policy';
import type { Ending, Update } from './protocol';
import type { Steps } from './steps';
import { jsonOrText, resultOf } from './values';

interface Call {
  readonly callId: string;
  readonly toolName: string;
  /** As much of the arguments as the user may see. */
  input: unknown;
  /** The step that it is shown in, once it is. */
  step?: string;
  /** It has been shown with complete arguments. */
  isWhole?: boolean;
  /** Whom it has waited for, if anyone. */
  waitedFor?: 'user' | 'others';
  isAnswered?: boolean;
  hasStarted?: boolean;
}

/** An open approval or question. Its kind is `others` if this user cannot act on it. */
type Wait = readonly [request: OpenQuestion, kind: 'approval' | 'question' | 'others'];

type EventOf<Type> = Extract<RunEvent, { type: Type }>;

/**
 * Shows the calls of one answer, with their approvals and questions.
 *
 * `useChat` sends the user's decisions only once every call in the last step has a result or a decision. Two rules keep
 * it from waiting forever. A call that is queued behind an approval is not shown until it starts. And an approval gets a
 * new step if the current one holds a call that the user cannot decide.
 */
export class CallsView {
  /** The calls that have no result yet. */
  private readonly calls = new Map<string, Call>();
  private readonly waits = new Map<string, Wait>();
  /** The ids of the calls that run a script. */
  private readonly scripts = new Set<string>();
  /** The ids of the calls that are set aside, by the id of the side run in which each goes on. */
  private readonly setAside = new Map<string, string>();

  constructor(
    private readonly policy: Policy,
    private readonly emit: (update: Update) => void,
    private readonly steps: Steps,
  ) {}

  /** Whether calls were set aside, and none is open any more. */
  get haveEndedAside(): boolean {
    return this.setAside.size > 0 && !this.calls.size;
  }

  get waitingForUser(): Pick<Ending, 'approvals' | 'questions'> {
    const ofKind = (wanted: Wait[1]): OpenQuestion[] =>
      [...this.waits.values()].flatMap(([request, kind]) => (kind === wanted ? request : []));
    const questions = ofKind('question').map((one) => ({ ...one, canShowAgain: this.canShowAgain(this.callOf(one)) }));
    return { approvals: ofKind('approval'), questions };
  }

  isSideRun(runId: string): boolean {
    return this.setAside.has(runId);
  }

  add(event: RunEvent): void {
    switch (event.type) {
      case 'model_replied':
        return this.addCalls(event);
      case 'tool_started':
        return this.start(event);
      case 'script_started':
        this.scripts.add(event.callId);
        return;
      case 'call_set_aside':
        this.setAside.set(event.outstanding.runId, event.callId);
        return this.show(this.callOf(event));
      case 'tool_progress':
        if (!this.policy.reveals(event.toolName)) return;
        return this.emit({ kind: 'data', name: 'progress', callId: event.callId, data: event.data });
      case 'run_paused':
        return this.showWaits(event);
      case 'approval_decided':
        return this.addDecision(event);
      case 'question_answered':
        return this.addAnswer(event);
    }
  }

  /** Only a reply's first call is shown as it is written, since the others may have to queue. */
  addArguments(event: EventOf<'arguments_delta'>): void {
    const reply = this.steps.beginReply();
    const { callId, toolName } = event;
    const isFirst = !reply.hasCall;
    if (isFirst) this.callOf(event).step = this.steps.current;
    else if (!this.calls.has(callId)) return;
    reply.hasCall = true;
    const delta = this.policy.reveals(toolName) ? event.delta : '';
    if (isFirst || delta) this.emit({ kind: 'arguments', callId, toolName, step: this.steps.current, isFirst, delta });
  }

  async finish(event: EventOf<'tool_finished'>): Promise<void> {
    const { policy } = this;
    const { runId, callId, toolName, failure, reason = failure, media = [] } = event;
    const call = this.callOf(event);
    const isRevealed = policy.reveals(toolName);
    const output = isRevealed && !reason && !call.isAnswered ? await resultOf(event, policy) : null;
    this.calls.delete(callId);
    this.waits.delete(callId);

    const isDenied = reason === 'rejected' || reason === 'declined';
    if (!reason || isDenied) this.show(call);
    const hasNotRun = reason && (!call.hasStarted || reason === 'not_run' || reason === 'expired');
    const wasRefused = call.waitedFor === 'user' ? isDenied : reason === 'rejected';
    if (call.waitedFor && hasNotRun && !wasRefused) this.showStatus(call, 'lapsed');
    if (isDenied) return this.emit({ kind: 'denied', callId });
    // A failed script's message recounts the results of the other tools that it called, which may not be revealed.
    const showsMessage = isRevealed && reason === 'tool_error' && !this.scripts.has(callId);
    if (reason) return this.fail(call, showsMessage ? event.output : reason);
    if (call.isAnswered) return;
    const files = (isRevealed ? media : []).map(({ name, version, mimeType }) => {
      return { url: policy.urlOf(name, this.isSideRun(runId) ? { version, run: runId } : { version }), name, mimeType };
    });
    this.emit({ kind: 'result', callId, output, files });
  }

  /** Call it when the run's status changes. Only the calls that are set aside still wait. */
  endWaits(): void {
    for (const callId of this.waits.keys()) if (!this.isSetAside(callId)) this.waits.delete(callId);
  }

  /** Fails the calls whose deadline has passed. The log says so only once a worker has noticed. */
  failExpired(): void {
    for (const [request] of this.waits.values()) {
      if ((request.expiresAt ?? Infinity) > Date.now()) continue;
      this.waits.delete(request.callId);
      this.showStatus(this.callOf(request), 'lapsed');
      this.fail(this.callOf(request), 'expired');
    }
  }

  /** Fails the calls that the page shows as under way, although their run has ended. */
  failUnfinished(): void {
    for (const call of this.calls.values())
      if (call.step && !this.isSetAside(call.callId)) this.fail(call, 'interrupted');
  }

  private addCalls({ item, callIds }: EventOf<'model_replied'>): void {
    for (const [index, { name, arguments: written }] of (item.calls ?? []).entries()) {
      const callId = callIds[index]!;
      // A call that was streamed is made anew from the logged reply, and stays in its step.
      const step = this.calls.get(callId)?.step;
      this.calls.delete(callId);
      this.callOf({ callId, toolName: name }, written).step = step;
    }
  }

  private start(event: EventOf<'tool_started'>): void {
    const call = this.callOf(event);
    const checked = jsonOrText(event.repaired ?? event.arguments);
    call.hasStarted = true;
    this.setCheckedInput(call, checked);
    // A background call was shown before it started, with the arguments as the model wrote them.
    const isBackground = this.isSideRun(event.runId) && !call.waitedFor;
    this.show(call, isBackground && this.policy.reveals(call.toolName) ? checked : undefined);
  }

  private showWaits({ approvals, questions: asked = [] }: EventOf<'run_paused'>): void {
    const own = approvals.filter((approval) => this.policy.canApprove(approval));
    const questions = asked.filter(({ from }) => from !== 'app');
    for (const request of [...approvals, ...asked]) {
      const kind = own.includes(request) ? 'approval' : questions.includes(request) ? 'question' : 'others';
      const call = this.callOf(request);
      call.waitedFor = kind === 'others' ? 'others' : 'user';
      this.waits.set(call.callId, [request, kind]);
      if (kind !== 'others') continue;
      this.setCheckedInput(call, request.arguments);
      this.show(call);
      this.showStatus(call, 'waiting');
    }
    for (const question of questions) {
      this.show(this.callOf(question), question.arguments);
      this.emit({ kind: 'data', name: 'question', callId: question.callId, data: question.details ?? null });
    }
    const forUser = new Set([...own, ...questions].map(({ callId }) => callId));
    const isStepBlocked = [...this.calls.values()].some(
      ({ callId, step }) => step === this.steps.current && !forUser.has(callId),
    );
    if (isStepBlocked && own.length && own.every((approval) => !this.callOf(approval).step)) this.steps.begin();
    for (const approval of own) {
      const call = this.callOf(approval);
      const { callId, toolName } = call;
      const { details } = approval;
      this.show(call, approval.arguments);
      if (details !== undefined)
        this.emit({ kind: 'data', name: 'approval-details', callId, data: { toolName, details } });
    }
  }

  private addDecision({ callId, approved, edited, expired }: EventOf<'approval_decided'>): void {
    const call = this.calls.get(callId);
    if (!call?.step) return;
    this.waits.delete(callId);
    const isOthers = call.waitedFor === 'others';
    // Showing the call again clears the client's own copy of the decision, which it would otherwise send again.
    if (!isOthers || this.policy.reveals(call.toolName)) this.show(call, edited?.approval.arguments ?? call.input);
    if (isOthers && !expired) this.showStatus(call, approved ? 'approved' : 'rejected');
  }

  private addAnswer({ callId, by, value }: EventOf<'question_answered'>): void {
    const call = this.calls.get(callId);
    if (!call) return;
    call.isAnswered = true;
    this.waits.delete(callId);
    if (call.waitedFor === 'others') this.showStatus(call, 'approved');
    const isShown = by === this.policy.userId || this.policy.reveals(call.toolName);
    this.emit({ kind: 'result', callId, output: isShown ? value : null, files: [] });
  }

  private callOf({ callId, toolName }: Pick<Call, 'callId' | 'toolName'>, written = '{}'): Call {
    const { calls, policy } = this;
    if (!calls.has(callId)) {
      const input = policy.reveals(toolName) ? jsonOrText(written) : {};
      calls.set(callId, { callId, toolName: policy.nameOf(toolName), input });
    }
    return calls.get(callId)!;
  }

  /** The id of a call inside a delegate or a script begins with the id of the call around it. */
  private isSetAside(callId: string): boolean {
    return [...this.setAside.values()].some((outer) => `${callId}.`.startsWith(`${outer}.`));
  }

  /** If a call from an earlier step were shown again, `useChat` would take it for a second call. */
  private canShowAgain(call: Call): boolean {
    return call.step === this.steps.current || this.isSetAside(call.callId);
  }

  /** Replaces the arguments as the model wrote them with those that were checked, if the call is yet to be shown. */
  private setCheckedInput(call: Call, checked: unknown): void {
    if (!call.isWhole && this.policy.reveals(call.toolName)) call.input = checked;
  }

  /** Shows a call once, or again with a new `input`. */
  private show(call: Call, input?: unknown): void {
    if (call.isWhole && input === undefined) return;
    const { callId, toolName } = call;
    const step = (call.step ??= this.steps.current);
    call.isWhole = true;
    call.input = input ?? call.input;
    if (this.canShowAgain(call)) this.emit({ kind: 'call', callId, toolName, step, input: call.input });
  }

  private showStatus({ callId }: Call, status: 'waiting' | 'approved' | 'rejected' | 'lapsed'): void {
    this.emit({ kind: 'data', name: 'approval', callId, data: { status } });
  }

  private fail(call: Call, text: string): void {
    // A call that fails before it is shown may have any arguments, so they must not pass for the tool's typed input.
    this.setCheckedInput(call, null);
    this.show(call);
    this.emit({ kind: 'error', callId: call.callId, text });
  }
}
