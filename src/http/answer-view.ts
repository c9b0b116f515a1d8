import { teamOf } from '../agent/definition';
import type { RunEvent } from '../core/events';
import type { EventOf } from '../log/thread';
import { CallsView } from './calls-view';
import type { Policy } from './policy';
import type { Ending, Update } from './protocol';
import { Steps } from './steps';
import { answerOf } from './values';

/** Turns the events of one answer into the updates that its user may see. Live and stored runs both go through it. */
export class AnswerView {
  private readonly steps: Steps;
  private readonly calls: CallsView;
  /** A tool has made its result the answer, so no reply of the model holds that text. */
  private isResultFinal = false;
  /** How the answer has ended, if no more events come. */
  private ending: Pick<Ending, 'status' | 'code'> = { status: 'paused' };

  constructor(
    private readonly policy: Policy,
    private readonly emit: (update: Update) => void,
  ) {
    this.steps = new Steps(emit, policy.showsReasoning);
    this.calls = new CallsView(policy, emit, this.steps);
  }

  /** Await each event before adding the next. */
  async add(event: RunEvent): Promise<void> {
    const { calls } = this;
    // A side run only carries on a call of this answer, and a delegate's text is for the agent that called it.
    const isSideRun = calls.isSideRun(event.runId);
    if (!isSideRun && !event.delegateCallId) this.addMain(event);
    if (!isSideRun && event.type.startsWith('run_')) await this.addStatus(event);
    if (event.type === 'tool_finished') await calls.finish(event);
    else calls.add(event);
  }

  async addAll(events: readonly RunEvent[] = []): Promise<void> {
    for (const event of events) await this.add(event);
  }

  /** Leaves out the events of a side run whose call has not been shown, as when the chat was erased meanwhile. */
  addSideEvents(events: readonly RunEvent[] = []): Promise<void> {
    return this.addAll(events.filter(({ runId }) => this.calls.isSideRun(runId)));
  }

  /** Call it when no more events can be read. Gives false if the answer was complete anyway. */
  interrupt(): boolean {
    const { status } = this.ending;
    if (status === 'done' || status === 'stopped') return false;
    this.setEnding('failed', 'interrupted');
    return true;
  }

  /** Call it after the last event. Only then is it known that a pause is still open, so only then is the user asked. */
  end(): void {
    const { calls } = this;
    this.steps.endReply();
    calls.failExpired();
    if (this.ending.status !== 'paused') calls.failUnfinished();
    else if (calls.haveEndedAside) this.setEnding('done');
    this.emit({ kind: 'end', ...this.ending, ...calls.waitingForUser });
  }

  /** Shows what the agent that talks to the user is writing. */
  private addMain(event: RunEvent): void {
    const { steps } = this;
    switch (event.type) {
      case 'text_delta':
        if (!this.hasOutputType(event)) steps.addText('text', event.delta);
        return;
      case 'reasoning_delta':
        return steps.addText('reasoning', event.delta);
      case 'arguments_delta':
        return this.calls.addArguments(event);
      case 'model_replied':
        return this.addReply(event);
      case 'reply_cut':
        return steps.completeText('text', event.text);
      case 'reply_restarted':
        return steps.endReply();
      case 'tool_finished':
        this.isResultFinal ||= event.final !== undefined;
    }
  }

  private addReply(event: EventOf<'model_replied'>): void {
    const { item, reasoning, hostedCalls = [], citations = [] } = event;
    const { steps, policy } = this;
    this.isResultFinal = false;
    steps.completeText('reasoning', reasoning);
    if (item.calls || !this.hasOutputType(event)) steps.completeText('text', item.content);
    steps.endReply();

    const step = steps.current;
    for (const { name, version, mimeType } of item.media ?? [])
      this.emit({ kind: 'file', step, file: { url: policy.urlOf(name, { version }), name, mimeType } });
    for (const [index, { type: toolName, details }] of hostedCalls.entries()) {
      const callId = `${step}:${index}`;
      this.emit({ kind: 'call', callId, toolName, step, input: {} });
      this.emit({ kind: 'result', callId, output: policy.reveals(toolName) ? details : null, files: [] });
    }
    for (const { url, title } of citations) if (url) this.emit({ kind: 'source', url, title });
  }

  private async addStatus(event: RunEvent): Promise<void> {
    switch (event.type) {
      case 'run_started':
      case 'run_resumed':
        this.steps.runId = event.runId;
        // If the events end here, the run was interrupted.
        return this.setEnding('failed', 'interrupted');
      case 'run_paused':
        return this.setEnding('paused');
      case 'run_finished': {
        const data = await answerOf(event, this.policy);
        if (this.isResultFinal || this.hasOutputType(event)) this.steps.completeText('text', event.output);
        if (data !== undefined) this.emit({ kind: 'data', name: 'answer', callId: this.steps.runId, data });
        return this.setEnding('done');
      }
      case 'run_failed':
        if (event.code === 'cancelled') return this.setEnding('stopped');
        if (event.code !== 'superseded') return this.setEnding('failed', event.code);
        // A later message ended the run, which was either waiting for a decision or had lost its process.
        return this.ending.status === 'paused' ? this.setEnding('done') : this.setEnding('failed', 'interrupted');
    }
  }

  /** A typed answer can fail validation, and a stream cannot take text back. So it is shown only once it has passed. */
  private hasOutputType({ agent }: RunEvent): boolean {
    return teamOf(this.policy.agent).get(agent)?.output !== undefined;
  }

  private setEnding(status: Ending['status'], code?: string): void {
    this.ending = { status, code };
    this.calls.endWaits();
  }
}
