export { Agent, type AgentClass, type AgentOptions, BaseAgent } from './agent/agent';
export type { GuardedInput, GuardedOutput, Verdict } from './agent/guardrail';
export { Container } from './container/container';
export type { Injector, Scope } from './container/injector';
export { Inject, Injectable, type Provider, type Token, token } from './container/providers';
export {
  ConfigError,
  DecisionError,
  ModelError,
  StateError,
  StoreError,
  ToolError,
  ToolhandError,
} from './core/errors';
export type { ApprovalNeed, WaitOptions } from './tool/need';
export type { Approval, FailureReason, LoggedEvent, OpenQuestion, RunEvent } from './core/events';
export type { Item, Media, Part, ToolCall, Usage } from './core/items';
export type { Integer } from './core/types';
export type {
  GeneratedFile,
  Model,
  ModelChoice,
  ModelReply,
  ModelRequest,
  ModelSettings,
  Spent,
  ToolSpec,
} from './model/model';
export type { AiSdkOptions } from './providers/ai-sdk/options';
export { aiSdk, fallback } from './providers/choose';
export { codeInterpreter, fileSearch, webSearch } from './providers/openai/hosted';
export { openai, type OpenAIOptions } from './providers/openai/openai';
export type { Hooks } from './run/hooks';
export type { RunnerOptions, RunOptions, StartOptions } from './run/options';
export { GuardrailError, RefusalError, RunError, type RunResult } from './run/result';
export type { RunStream } from './run/watch/stream';
export { Runner } from './runner';
export { skills, type Skills } from './skills/skills';
export { Persist, type PersistOptions } from './state/persist';
export type { SessionRef } from './log/names';
export type { Metadata, ModelRef, RecordStatus, RunOrigin, RunRecord } from './log/run-record';
export type {
  ByteRange,
  Commit,
  CommitOutcome,
  CommitRefusal,
  DueFilter,
  DueRun,
  Guard,
  Hold,
  Holding,
  LeaseReply,
  LeaseRequest,
  LineEntry,
  LiveBatch,
  LogAddress,
  LogHead,
  LogRef,
  LogWatch,
  NewArtifact,
  Owner,
  Pruned,
  Revision,
  RunFilter,
  RunMark,
  SessionFilter,
  SessionInfo,
  StateChanges,
  StateCursor,
  StateEntry,
  StateWrite,
  Store,
  StoredArtifact,
  Wait,
} from './log/store';
export type { UsageEntry, UsageFilter, UsageSum } from './log/usage';
export type { UserData } from './run/export-user';
export type { UsageQuery, UsageRow } from './run/usage';
export type { Worker, WorkOptions } from './run/line/work';
export type { Price } from './model/prices';
export type { MadeCall } from './run/calls';
export type { RunHandle } from './run/watch/handle';
export type { PartialOutput } from './run/watch/partial-output';
export type { RunInfo } from './run/runs';
export { type ErrorSource, RunContext, type RunIdentity, ToolContext } from './tool/context';
export { Ctx, Tool, Toolset } from './tool/decorators';
export { defineTool, type FunctionTool, toolsOf, type ToolSource } from './tool/function-tool';
export type { GuardedCall } from './tool/host';
export { type Attachment, file, image } from './tool/media';
export { MemoryTools } from './tool/memory-tools';
export type { ScheduleOptions } from './tool/schedule';
export type { TurnCause } from './core/events';
export { ask, type Question } from './tool/question';
export { searchTools } from './tool/search';
