import type { FailureCause, FailureReason, RunErrorCode } from '../core/events';

/** Why a step gave no result, and who or what was behind that. */
export interface Blame {
  /** One word, for a badge. */
  readonly label: string;
  readonly text: string;
  /** False if it was intended, as a rejection is, or only follows from a failure elsewhere. */
  readonly isFailure: boolean;
}

const failure = (label: string, text: string): Blame => ({ label, text, isFailure: true });
const choice = (label: string, text: string): Blame => ({ label, text, isFailure: false });

/** Format 1 logs have only the cause. */
export const CALL_BLAME: Record<FailureReason | FailureCause, Blame> = {
  unknown_tool: failure('model', 'The model called a tool that does not exist, or is not enabled.'),
  bad_arguments: failure('model', "The model's arguments do not fit the tool's schema."),
  cut_off: failure('limit', 'The provider cut the reply short, so its calls were not run.'),
  blocked: choice('blocked', 'A guardrail blocked the call.'),
  needs_approval: failure('app', 'The call needs approval, and was made where nobody can be asked.'),
  needs_answer: failure('app', 'The tool asked a question, and was called where nobody can be asked.'),
  rejected: choice('rejected', 'A person rejected the call.'),
  declined: choice('declined', 'A new message came while the call was waiting.'),
  changed: choice('lapsed', 'The tool, or what the approver was shown, has changed since the call was approved.'),
  expired: choice('expired', 'Nobody decided or answered before the deadline.'),
  not_run: choice('not run', 'The run ended before the call could start.'),
  repeated: choice('repeated', 'The same call was waiting or under way already.'),
  limit: choice('over the limit', 'The conversation has too many calls or reminders pending.'),
  interrupted: choice('stopped', 'The run or its process ended while the call was at work. It may have had an effect.'),
  tool_error: failure('tool', 'The tool threw a ToolError, whose message the model reads.'),
  exception: failure('tool', 'The tool threw an error that is hidden from the model.'),
  timeout: failure('timeout', 'The tool did not answer in time. It may have had an effect.'),
  unsendable: failure('result', 'The tool did its work, but its result could not be sent.'),
  unsaved: failure('result', 'The tool did its work, but its state could not be saved.'),
  withheld: failure('result', 'The tool did its work, but its result was not accepted as the answer.'),
  model: failure('refused', 'The call was refused before the tool ran.'),
  tool: failure('tool', 'The tool threw, timed out or was interrupted.'),
  result: failure('result', 'The tool did its work, but its result could not be sent or saved.'),
};

export const SCRIPT_BLAME = failure('model', "The model's script threw, or passed a limit.");
export const DELEGATE_BLAME = failure('delegate', 'The delegate gave no answer. The error says why.');
export const CLOSED_BY_FAILURE = choice(
  'run failed',
  "The run failed while this call was running, so the call has no result. The run's last step says why.",
);

/** For a call that a person makes directly, with no model and no run. */
export const DIRECT_BLAME: typeof CALL_BLAME = {
  ...CALL_BLAME,
  unknown_tool: choice('disabled', 'The tool is not enabled for the context that the file exports.'),
  bad_arguments: failure('arguments', "These arguments do not fit the tool's schema."),
  needs_answer: choice('question', 'The tool asks a question, which only a run can wait for. Try it in a chat.'),
  not_run: choice('stopped', 'You stopped the call before it started.'),
  interrupted: choice('stopped', 'You stopped the call. It may have had an effect.'),
};

export const RUN_BLAME: Record<RunErrorCode, Blame> = {
  aborted: choice('stopped', 'The run was aborted by its caller.'),
  cancelled: choice('stopped', 'Somebody stopped the run.'),
  superseded: choice('stopped', 'A new message came before the run could finish.'),
  model: failure('request', 'The request to the provider failed, so the model gave no reply.'),
  truncated: failure('limit', 'The provider cut the answer short.'),
  refusal: failure('model', 'The model refused to answer.'),
  invalid_output: failure('model', "The model's answer does not fit the agent's output type."),
  max_turns: failure('limit', 'The run used all of its turns. In Chat, raise Max turns.'),
  max_requests: failure('limit', 'The run made as many requests as maxRequests allows.'),
  token_budget: failure('limit', 'The run used up its tokenBudget.'),
  cost_budget: failure('limit', 'The run used up its costBudget.'),
  interrupted: failure('process', 'The process that had the run stopped.'),
  crashed: failure('process', 'The process died each time that it was at work on this run.'),
  guardrail: failure('guardrail', 'A guardrail blocked the input or the answer.'),
  store: failure('store', 'The store could not be read or written.'),
  app: failure('app', "The app's own code threw, such as instructions(), a hook or a constructor."),
};

export const NO_REPLY = choice('no reply', 'This request got no reply. The steps after it say why.');
export const CUT_REPLY = choice('stopped', 'The run was stopped, and this is as far as the reply had come.');
