export { recordTraffic, replayTraffic } from './recording';
export { call, type ScriptedModel, scriptedModel, type ScriptedReply } from './scripted-model';
export { toolContext } from './tool-context';
export { evaluate, EvaluationError } from './evaluate/evaluate';
export type { Judgement } from './evaluate/judge';
export type { Case, EvaluateOptions, Trial } from './evaluate/options';
export type { CaseReport, Report } from './evaluate/report';
