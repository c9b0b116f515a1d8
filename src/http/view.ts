import { teamOf } from '../agent/definition';
import type { Approval } from '../core/events';
import type { Media } from '../core/items';
import { jsonOrText } from './body';
import type { Attachment, Ending, Update } from './protocol';
import { Steps } from './steps';
import { Waits } from './waits';
import { resultOf, type ShownEvent, type ValueSource } from './values';

/** What one user may see and do. */
export interface Policy extends ValueSource {
  readonly userId: string;
  readonly reasoning: boolean;
  reveals(toolName: string): boolean;
  /** The name that a tool has now, for one that was logged. */
  nameOf(toolName: string): string;
  canApprove(call: Approval): boolean;
  urlOf(fileName: string, query?: Readonly<Record<string, string | number>>): string;
}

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

type EventOf<Type> = Extract<ShownEvent, { type: Type }>;

/**
 * Turns the events of one answer into what its user may see. A live run and a stored one go through the same code.
 *
 * `useChat` sends the user's decisions only once every call in the last step has a result or a decision. Two rules keep
 * it from waiting forever. A call that is queued behind an approval is not shown until it starts. And an approval gets a
 * new step if the current one holds a call that the user cannot decide.
 */
export class View {
  /** The calls that have no result yet. */
  private readonly calls = new Map<string, Call>();
  /** The ids of the calls that run a script. */
  private readonly scripts = new Set<string>();
  private readonly steps: Steps;
  private isResultFinal = false;
  private ending: Pick<Ending, 'status' | 'code'> = { status: 'paused' };
  private readonly waits = new Waits();
  /** The calls that are set aside, by the id of the side run in which each goes on. */
  private readonly setAside = new Map<string, string>();

  constructor(
    private readonly policy: Policy,
    private readonly emit: (update: Update) => void,
  ) {
    this.steps = new Steps(emit, policy.reasoning);
  }

  add(event: ShownEvent): void {
    // Of a side run's own start and end nothing is shown, since it only carries on a call of this answer.
    const isSide = this.setAside.has(event.runId);
    if (isSide && event.type.startsWith('run_')) return event.type === 'run_paused' ? this.showWaits(event) : undefined;
    // A delegate's text is for the agent that called it, so only its calls are shown.
    const isMain = !event.delegateCallId && !isSide;
    switch (event.type) {
      case 'text_delta':
        return void (isMain && !this.isTyped(event) && this.steps.say('text', event.delta));
      case 'reply_cut':
        return this.steps.sayRest('text', event.text);
      case 'script_started':
        return void this.scripts.add(event.callId);
      case 'reasoning_delta':
        return void (isMain && this.steps.say('reasoning', event.delta));
      case 'arguments_delta':
        return void (isMain && this.addArguments(event));
      case 'model_replied':
        return this.addReply(event, isMain);
      case 'reply_restarted':
        return void (isMain && this.steps.endReply());
      case 'tool_started': {
        const call = Object.assign(this.callOf(event), { hasStarted: true });
        const checked = jsonOrText(event.repaired ?? event.arguments);
        this.correct(call, checked);
        // A background call was shown before it started, with the arguments as the model wrote them.
        return this.show(call, isSide && !call.waitedFor && this.policy.reveals(call.toolName) ? checked : undefined);
      }
      case 'call_set_aside':
        this.setAside.set(event.outstanding.runId, event.callId);
        return this.show(this.callOf(event));
      case 'tool_progress':
        if (!this.policy.reveals(event.toolName)) return;
        return this.emit({ kind: 'note', name: 'progress', callId: event.callId, data: event.data });
      case 'approval_decided':
        return this.addDecision(event);
      case 'question_answered': {
        const call = this.calls.get(event.callId);
        if (!call) return;
        call.isAnswered = true;
        this.waits.delete(call.callId);
        if (call.waitedFor === 'others') this.showWait(call, 'approved');
        const isShown = event.by === this.policy.userId || this.policy.reveals(call.toolName);
        return this.emit({ kind: 'result', callId: call.callId, output: isShown ? event.value : null, files: [] });
      }
      case 'tool_finished':
        this.isResultFinal ||= isMain && event.final !== undefined;
        return this.addResult(event);
      case 'run_paused':
        this.settle('paused');
        return this.showWaits(event);
      case 'run_started':
      case 'run_resumed':
        this.steps.runId = event.runId;
        // If the events end here, the run was interrupted.
        return this.settle('failed', 'interrupted');
      case 'run_finished':
        if (this.isResultFinal || this.isTyped(event)) this.steps.sayRest('text', event.output);
        if (event.answer !== undefined)
          this.emit({ kind: 'note', name: 'answer', callId: this.steps.runId, data: event.answer });
        return this.settle('done');
      case 'run_failed':
        if (event.code === 'cancelled') return this.settle('stopped');
        if (event.code !== 'superseded') return this.settle('failed', event.code);
        // A later message ended the run, which was either waiting for a decision or had lost its process.
        return this.ending.status === 'paused' ? this.settle('done') : this.settle('failed', 'interrupted');
    }
  }

  /** Call it when no more events can be read. Gives false if the answer was complete anyway. */
  interrupt(): boolean {
    const { status } = this.ending;
    if (status === 'done' || status === 'stopped') return false;
    this.settle('failed', 'interrupted');
    return true;
  }

  /** Call it after the last event. Only then is it known that a pause is still open, so only then is the user asked. */
  end(): void {
    this.steps.endReply();
    for (const wait of this.waits.takeExpired()) {
      this.showWait(this.callOf(wait), 'lapsed');
      this.fail(this.callOf(wait), 'expired');
    }
    if (this.ending.status !== 'paused') {
      for (const call of this.calls.values()) if (call.step && !this.isSetAside(call)) this.fail(call, 'interrupted');
    } else if (this.setAside.size && !this.calls.size) this.settle('done');
    const { approvals, questions } = this.waits;
    const inSteps = questions.map((one) => ({ ...one, isInStep: this.canChange(this.callOf(one)) }));
    this.emit({ kind: 'end', ...this.ending, approvals, questions: inSteps });
  }

  /** The id of a call inside a delegate or a script begins with the id of the call around it. */
  private isSetAside({ callId }: Pick<Call, 'callId'>): boolean {
    return [...this.setAside.values()].some((outer) => `${callId}.`.startsWith(`${outer}.`));
  }

  /** Whether a call can be shown again. `useChat` would take one from an earlier step for a second call. */
  private canChange(call: Call): boolean {
    return call.step === this.steps.current || this.isSetAside(call);
  }

  /** A typed answer can fail validation, and a stream cannot take text back. So it is shown only once it has passed. */
  private isTyped({ agent }: ShownEvent): boolean {
    return teamOf(this.policy.agent).get(agent)?.output !== undefined;
  }

  private attachmentOf({ name, version, mimeType }: Media, { runId }: ShownEvent): Attachment {
    const url = this.policy.urlOf(name, this.setAside.has(runId) ? { version, run: runId } : { version });
    return { url, name, mimeType };
  }

  private settle(status: Ending['status'], code?: string): void {
    this.ending = { status, code };
    this.waits.keepOnly((wait) => this.isSetAside(wait));
  }

  /** Only a reply's first call is shown as it is written, since the others may have to queue. */
  private addArguments(event: EventOf<'arguments_delta'>): void {
    const reply = this.steps.beginReply();
    const { callId, toolName } = event;
    const isFirst = !reply.hasCall;
    if (isFirst) this.callOf(event).step = this.steps.current;
    else if (!this.calls.has(callId)) return;
    reply.hasCall = true;
    const delta = this.policy.reveals(toolName) ? event.delta : '';
    if (isFirst || delta) this.emit({ kind: 'arguments', callId, toolName, step: this.steps.current, isFirst, delta });
  }

  private addReply(event: EventOf<'model_replied'>, isMain: boolean): void {
    const { item, reasoning, callIds, hostedCalls, citations } = event;
    if (isMain) {
      this.isResultFinal = false;
      this.steps.sayRest('reasoning', reasoning);
      if (item.calls || !this.isTyped(event)) this.steps.sayRest('text', item.content);
      this.steps.endReply();
      for (const media of item.media ?? [])
        this.emit({ kind: 'file', step: this.steps.current, file: this.attachmentOf(media, event) });
      hostedCalls?.forEach(({ type: toolName, details }, index) => {
        const callId = `${this.steps.current}:${index}`;
        this.emit({ kind: 'call', callId, toolName, step: this.steps.current, input: {} });
        this.emit({ kind: 'result', callId, output: this.policy.reveals(toolName) ? details : null, files: [] });
      });
      for (const { url, title } of citations ?? []) if (url) this.emit({ kind: 'source', url, title });
    }
    item.calls?.forEach(({ name, arguments: written }, index) => {
      const callId = callIds[index]!;
      const step = this.calls.get(callId)?.step;
      this.calls.delete(callId);
      this.callOf({ callId, toolName: name }, written).step = step;
    });
  }

  private callOf({ callId, toolName }: Pick<Call, 'callId' | 'toolName'>, written = '{}'): Call {
    let call = this.calls.get(callId);
    if (call) return call;
    call = {
      callId,
      toolName: this.policy.nameOf(toolName),
      input: this.policy.reveals(toolName) ? jsonOrText(written) : {},
    };
    this.calls.set(callId, call);
    return call;
  }

  /** Replaces the arguments as the model wrote them with those that were checked, if the call is yet to be shown. */
  private correct(call: Call, checked: unknown): void {
    if (!call.isWhole && this.policy.reveals(call.toolName)) call.input = checked;
  }

  /** Shows a call once, or again with a new `input`. */
  private show(call: Call, input?: unknown): void {
    if (call.isWhole && input === undefined) return;
    const { callId, toolName } = call;
    const step = (call.step ??= this.steps.current);
    call.isWhole = true;
    call.input = input ?? call.input;
    if (this.canChange(call)) this.emit({ kind: 'call', callId, toolName, step, input: call.input });
  }

  private showWaits({ approvals, questions: asked = [] }: EventOf<'run_paused'>): void {
    const own = approvals.filter((approval) => this.policy.canApprove(approval));
    const questions = asked.filter(({ from }) => from !== 'app');
    for (const waiting of [...approvals, ...asked]) {
      const isOthers = !own.includes(waiting) && !questions.includes(waiting);
      const call = this.callOf(waiting);
      call.waitedFor = isOthers ? 'others' : 'user';
      this.waits.add(waiting, isOthers ? 'others' : own.includes(waiting) ? 'approval' : 'question');
      if (!isOthers) continue;
      this.correct(call, waiting.arguments);
      this.show(call);
      this.showWait(call, 'waiting');
    }
    for (const question of questions) {
      this.show(this.callOf(question), question.arguments);
      this.emit({ kind: 'note', name: 'question', callId: question.callId, data: question.details ?? null });
    }
    const actedOn = new Set([...own, ...questions].map(({ callId }) => callId));
    const isBlocked = [...this.calls.values()].some(
      ({ callId, step }) => step === this.steps.current && !actedOn.has(callId),
    );
    if (isBlocked && own.length && own.every((approval) => !this.callOf(approval).step)) this.steps.begin();
    for (const approval of own) {
      const call = this.callOf(approval);
      const { callId, toolName } = call;
      const { details } = approval;
      this.show(call, approval.arguments);
      if (details !== undefined)
        this.emit({ kind: 'note', name: 'approval-details', callId, data: { toolName, details } });
    }
  }

  private showWait({ callId }: Call, status: 'waiting' | 'approved' | 'rejected' | 'lapsed'): void {
    this.emit({ kind: 'note', name: 'approval', callId, data: { status } });
  }

  private addDecision({ callId, approved, edited, expired }: EventOf<'approval_decided'>): void {
    const call = this.calls.get(callId);
    if (!call?.step) return;
    this.waits.delete(callId);
    const isOthers = call.waitedFor === 'others';
    // Showing the call again clears the client's own copy of the decision, which it would otherwise send again.
    if (!isOthers || this.policy.reveals(call.toolName)) this.show(call, edited?.approval.arguments ?? call.input);
    if (isOthers && !expired) this.showWait(call, approved ? 'approved' : 'rejected');
  }

  private addResult(event: EventOf<'tool_finished'>): void {
    const { callId, toolName, output, failure, reason = failure, media = [] } = event;
    const call = this.callOf(event);
    const isRevealed = this.policy.reveals(toolName);
    this.calls.delete(callId);
    this.waits.delete(callId);
    const isDenied = reason === 'rejected' || reason === 'declined';
    if (!reason || isDenied) this.show(call);
    const hasNotRun = reason && (!call.hasStarted || reason === 'not_run' || reason === 'expired');
    const wasRefused = call.waitedFor === 'user' ? isDenied : reason === 'rejected';
    if (call.waitedFor && hasNotRun && !wasRefused) this.showWait(call, 'lapsed');
    if (isDenied) return this.emit({ kind: 'denied', callId });
    // A failed script's text recounts the results of the other tools that it called.
    const isTold = isRevealed && reason === 'tool_error' && !this.scripts.has(callId);
    if (reason) return this.fail(call, isTold ? output : reason);
    if (call.isAnswered) return;
    if (!isRevealed) return this.emit({ kind: 'result', callId, output: null, files: [] });
    const files = media.map((one) => this.attachmentOf(one, event));
    this.emit({ kind: 'result', callId, output: resultOf(event), files });
  }

  private fail(call: Call, text: string): void {
    // A call that fails before it is shown may have any arguments, so they must not pass for the tool's typed input.
    this.correct(call, null);
    this.show(call);
    this.emit({ kind: 'error', callId: call.callId, text });
  }
}
