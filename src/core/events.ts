import type { AssistantItem, Citation, HostedCall, Item, Media, Usage } from './items';
import type { JsonSchema } from './types';

/** Why a call failed: the model's choice or arguments, the tool itself, or a result that could not be sent or saved. */
export type FailureCause = 'model' | 'tool' | 'result';

const CAUSES = {
  unknown_tool: 'model',
  bad_arguments: 'model',
  cut_off: 'model',
  blocked: 'model',
  needs_approval: 'model',
  rejected: 'model',
  declined: 'model',
  changed: 'model',
  expired: 'model',
  needs_answer: 'model',
  not_run: 'model',
  repeated: 'model',
  limit: 'model',
  tool_error: 'tool',
  exception: 'tool',
  timeout: 'tool',
  interrupted: 'tool',
  unsendable: 'result',
  unsaved: 'result',
  withheld: 'result',
} as const satisfies Record<string, FailureCause>;

/** Exactly why a call failed. */
export type FailureReason = keyof typeof CAUSES;

export function causeOf(reason: FailureReason): FailureCause {
  return CAUSES[reason];
}

/** Why a run ended without an answer. */
export type RunErrorCode =
  | 'aborted'
  | 'cancelled'
  | 'model'
  | 'truncated'
  | 'refusal'
  | 'max_turns'
  | 'max_requests'
  | 'token_budget'
  | 'cost_budget'
  | 'interrupted'
  | 'crashed'
  | 'guardrail'
  | 'invalid_output'
  | 'superseded'
  | 'store'
  | 'app';

export type RunStatus = 'queued' | 'running' | 'paused' | 'done' | 'failed';

/** Who is to decide on a call or answer it, what they are shown, and by when. */
export interface WaitTerms {
  /** Set if it is for the app to decide or answer. Otherwise it is the user's. */
  readonly from?: 'app';
  /** What the approval rule gave as `details`, or what the tool gave to `ask`, as JSON. */
  readonly details?: unknown;
  /** The deadline, in milliseconds since the epoch. */
  readonly expiresAt?: number;
}

/** A call that waits for a person's decision. */
export interface Approval extends WaitTerms {
  /** Unique across runs. Pass it to `resume`. */
  readonly callId: string;
  readonly toolName: string;
  /** What the tool will get, as JSON. */
  readonly arguments: Readonly<Record<string, unknown>>;
}

/** A call that waits for a value from outside the run. */
export interface OpenQuestion extends Approval {
  /** What the answer must fit, when the tool's return type says. */
  readonly schema?: JsonSchema;
}

/** An approval, plus what is needed to check later that the call is still the one that was shown. */
export interface ApprovalRequest extends Approval {
  /** A hash of the tool's schema without its descriptions. */
  readonly structure?: string;
  /** The arguments that were left to a computed default, such as `id = randomUUID()`. */
  readonly computed?: readonly string[];
  /** Format 1 has only this: a digest of the whole schema. */
  readonly fingerprint?: string;
}

/** What decides a request's price beside its token counts. */
export interface Billing {
  /** The price as the server reported it. */
  readonly dollars?: number;
  /** A service tier other than the standard one, such as `flex`. */
  readonly tier?: string;
  /** Counts that have prices of their own, under the price list's names, such as `input_audio_tokens`. */
  readonly units?: Readonly<Record<string, number>>;
  /** The provider did work whose fee it does not report. */
  readonly unknownFee?: true;
}

/** What one request cost. */
export interface Bill {
  /** The model that answered. Format 1 does not name it. */
  readonly model?: string;
  /** The name by which it was asked for, where that differs. */
  readonly asked?: string;
  readonly provider?: string;
  /** `hourWriteTokens` are those of the cache writes that are kept for an hour, at a higher price. */
  readonly usage: Usage & { readonly hourWriteTokens?: number; readonly billing?: Billing };
  /** Prices change over time. */
  readonly at?: number;
}

/** A history, and the state that must be restored with it. */
export interface HistoryState {
  readonly items: readonly Item[];
  /** Deferred tools that have been found, and artifacts that the model may read. */
  readonly found: readonly string[];
  readonly readable: readonly string[];
  /** The tools that were added during the conversation, each with the length of the history at that moment. */
  readonly joined?: readonly (readonly [toolName: string, place: number])[];
  /** The model's context window, as learned from its errors or truncated replies. */
  readonly window?: { readonly model: string; readonly tokens: number };
  /** The keys of the parts that the provider did not accept. They stay in `items`, and requests go without them. */
  readonly omitted?: readonly string[];
}

/** What a successful call asks the loop to do. */
export interface CallEffects {
  /** The agent that takes over once the reply's other calls are done. */
  readonly transfer?: string;
  /** The whole result as an answer, when it is to be the final output. */
  readonly final?: string;
  /** Deferred tools that a search found. */
  readonly found?: readonly string[];
  /** The turns that it has scheduled. `at` is in milliseconds since the epoch. */
  readonly scheduled?: readonly { readonly runId: string; readonly at: number; readonly message: string }[];
  /** The `runId` of the outstanding call or turn that it has withdrawn. */
  readonly withdrew?: string;
}

/** How a call ended. */
export type CallOutcome = Omit<CallEffects, 'scheduled' | 'withdrew'> &
  Readonly<Pick<Logged['tool_finished'], 'output' | 'failure' | 'reason' | 'media' | 'overflow' | 'quoted'>>;

/** A call that is set aside, or a turn that a tool has scheduled, of whose end the model has not been told. */
export interface Outstanding {
  /** That of the call's side run, or of the turn. */
  readonly runId: string;
  /** For the model. */
  readonly summary: string;
  /** The calls that the model must not make again meanwhile. */
  readonly calls?: readonly { readonly digest: string; readonly expiresAt?: number }[];
}

/** The call that brought about a turn which no user sent, and the run that made that call. */
export interface TurnCause {
  readonly runId: string;
  readonly callId: string;
  readonly toolName: string;
  /** Set if the call was set aside, with who decided on it. Otherwise the call scheduled this turn. */
  readonly outcome?: CallOutcome & { readonly by?: string };
  /** The turns that the call scheduled while it was set aside. */
  readonly scheduled?: readonly Outstanding[];
}

/** The fields of each kind of logged event. */
interface Logged {
  run_started: {
    /** The agent that the caller named. A session may have moved on from it. */
    entry: string;
    input: readonly Item[];
    /** The prefix of the run's call ids. */
    key: string;
    /** Absent if there is no limit. */
    maxTurns?: number;
    /** Absent for the default, which follows from `maxTurns`. */
    maxRequests?: number;
    tokenBudget?: number;
    costBudget?: number;
    /** The caller's own id for its message. */
    messageId?: string;
    /** Names of the uploaded files. */
    files?: readonly string[];
    /** The version that each of them was saved as. Format 1 does not say. */
    fileVersions?: readonly number[];
    /** The run was given a context, which is not stored. */
    hasContext?: true;
    cause?: TurnCause;
    /** How many turns in a row, this one included, have had a `cause`. */
    streak?: number;
    /** All that the session has outstanding as this run begins. */
    outstanding?: readonly Outstanding[];
    /** Set for a side run: its call, and what that call needs to know of the run that made it. */
    side?: Pick<HistoryState, 'found' | 'readable'> & { callId: string; tempKeys?: readonly string[] };
  };
  /** Logged only by a runner with `debug` on, since evaluated instructions may quote the context. */
  model_requested: { model: string; instructions: string; tools: readonly string[]; joined?: HistoryState['joined'] };
  model_replied: Bill & {
    item: AssistantItem;
    /** Our own id for each of the item's calls. */
    callIds: readonly string[];
    /** By position, the arguments that the item holds as `{}` or repaired because they did not parse. */
    unparsed?: Readonly<Record<number, string>>;
    /** As much of the reasoning as was streamed. */
    reasoning?: string;
    /** The request's size in bytes. With the model's token count, it gives the bytes per token. */
    requestBytes?: number;
    window?: HistoryState['window'];
    ms: number;
    /** The run was cancelled while the reply streamed, so the reply is incomplete. */
    stopped?: true;
    hostedCalls?: readonly HostedCall[];
    citations?: readonly Citation[];
  };
  /** A reply that was paid for and is not in the history: one that was blocked, cut short or replaced by a hook. */
  reply_dropped: Bill & Pick<HistoryState, 'window'>;
  /** Text that had been streamed when its run failed. It joins the history with the next message, unless the run is resumed. */
  reply_cut: { text: string };
  /** One of the requests that a summary takes. */
  summary_written: Bill;
  /** An answer did not fit the agent's output type, and the model is told why. */
  output_rejected: { feedback: string };
  approval_requested: ApprovalRequest;
  approval_decided: {
    callId: string;
    approved: boolean;
    reason?: string;
    /** Who decided, as the app names them. */
    by?: string;
    /** Nobody decided or answered before the deadline. */
    expired?: true;
    /** The approver changed the arguments. */
    edited?: { written: string; approval: ApprovalRequest };
  };
  /** What the approval rule said of an edited call. It must say the same when the call runs. */
  edit_pinned: { callId: string } & Pick<WaitTerms, 'from' | 'details'>;
  /** The tool has run and its state is saved. Its effects wait for the answer. */
  question_asked: OpenQuestion & Pick<Logged['tool_finished'], 'stateKeys' | 'artifacts'> & { effects?: CallEffects };
  /** `replaced` is set if a guardrail replaced text in the value. */
  question_answered: { callId: string; value: unknown; by?: string; replaced?: true };
  /** Deferred tools that a search of the user's message found. */
  tools_found: { found: readonly string[] };
  tool_started: {
    callId: string;
    toolName: string;
    /** As the model wrote them. */
    arguments: string;
    /** As the tool gets them, when that differs. */
    repaired?: string;
    /** What the method gets, as JSON, if the app's own defaults or transforms have shaped it. */
    decoded?: string;
    /** The call changes nothing outside the conversation. */
    readOnly?: true;
  };
  tool_finished: CallEffects & {
    callId: string;
    toolName: string;
    /** What the model reads. */
    output: string;
    media?: readonly Media[];
    /** How a script or a page is to read `output`. Absent if the tool returned nothing. */
    returns?: 'json' | 'text';
    failure?: FailureCause;
    /** Format 1 has only the cause. */
    reason?: FailureReason;
    /** The artifact that holds the whole of an oversized result. */
    overflow?: string;
    /** The artifacts that hold oversized results of nested calls, which this result may refer to. */
    quoted?: readonly string[];
    ms?: number;
    /** The state keys that the call changed. */
    stateKeys?: readonly string[];
    /** With `debug` on, the new values of the keys that are stored, as JSON text. */
    stateValues?: Readonly<Record<string, string | null>>;
    /** The artifacts that the call saved. */
    artifacts?: readonly string[];
  };
  /** The conversation goes on without the call's result. `output` is what the model reads for now. */
  call_set_aside: { callId: string; toolName: string; output: string; isBackground?: true; outstanding: Outstanding };
  handoff: { to: string };
  /** The events of the delegate `to` then carry this `callId` as their `delegateCallId`. */
  delegate_started: { callId: string; to: string; input: string };
  /** The events of the script's calls then carry this `callId` as their `delegateCallId`. */
  script_started: {
    callId: string;
    /** 32 hex digits that seed its `Math.random`. Before format 3, the event's time did. */
    seed?: string;
  };
  script_called: { callId: string; toolName: string; arguments: string };
  delegate_finished: { output: string };
  /** From here on the model gets `items` in place of the history so far. */
  history_compacted: HistoryState & {
    /** Format 1 has this in place of `summary_written` events. */
    usage?: Usage;
  };
  /** The results at these indexes in the history were moved to an artifact, and replaced by these stubs. */
  history_cleared: { artifact: string; stubs: readonly (readonly [place: number, content: string])[] };
  /** These parts are left out of requests. Each run first tries the whole history again. */
  history_omitted: Required<Pick<HistoryState, 'omitted'>>;
  /** A snapshot of the history, so that the events before this run need not be read again. */
  history_restated: HistoryState;
  /** The events from the `seq` `from` on were taken back. It stands between runs, and has the id of the one named. */
  history_rewound: HistoryState & {
    outstanding?: readonly Outstanding[];
    from: number;
    /** How many items of the history so far stay. `items` follow them. */
    kept?: number;
  };
  run_paused: {
    approvals: readonly Approval[];
    questions?: readonly OpenQuestion[];
    /** The names of the `temp:` keys, whose values are not stored. */
    tempKeys?: readonly string[];
  };
  run_resumed: object;
  /** A later turn has gone ahead of this paused run, whose calls are set aside. This is its last event. */
  run_overtaken: object;
  run_finished: { output: string };
  /** `usage` is the run's total. `message` is set only with `debug` on, since an error may quote the context. */
  run_failed: {
    code: RunErrorCode;
    usage: Usage;
    message?: string;
    /** The provider refused what was sent. */
    refused?: true;
    /** What it refused came with this run, so the next run leaves this one's input out. */
    withdrawn?: true;
  };
}

/** The fields of each kind of event that listeners get and no store does. */
interface Live {
  text_delta: { delta: string };
  reasoning_delta: { delta: string };
  /** A piece of a call's arguments, as the model writes them. */
  arguments_delta: { callId: string; toolName: string; delta: string };
  /** What a tool gave to `ctx.progress`, as JSON. */
  tool_progress: { callId: string; toolName: string; data: unknown };
  /** To a follower: another process has taken the run over and asks the model again, so drop this reply's text. */
  reply_restarted: object;
  /** A tool threw. The model was given only `reference`. */
  tool_error: { callId: string; toolName: string; reference: string; error: unknown };
}

interface Origin {
  readonly runId: string;
  /** The agent that was active. */
  readonly agent: string;
  /** Inside a delegate or a script, the id of the call that started it. */
  readonly delegateCallId?: string;
  /** Milliseconds since the epoch. */
  readonly at: number;
}

type Bodies<Kinds> = { [Type in keyof Kinds]: { readonly type: Type } & Readonly<Kinds[Type]> }[keyof Kinds];

/** A logged event without its `Origin` fields. */
export type EventBody = Bodies<Logged>;
export type LiveEventBody = Bodies<Live>;

/** An entry of a run's log: plain JSON, and the stored format. */
export type LoggedEvent = EventBody & Origin;

export type LiveEvent = LiveEventBody & Origin;

/** Something that happened in a run. Tell the kinds apart by `type`. */
export type RunEvent = LoggedEvent | LiveEvent;

const LIVE = {
  text_delta: 1,
  reasoning_delta: 1,
  arguments_delta: 1,
  tool_progress: 1,
  reply_restarted: 1,
  tool_error: 1,
} satisfies Record<keyof Live, 1>;

export function isLive(event: RunEvent): event is LiveEvent {
  return event.type in LIVE;
}
