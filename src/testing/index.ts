export { recordTraffic, replayTraffic } from './recording';
export { call, type ScriptedModel, scriptedModel, type ScriptedReply } from './scripted-model';
export { toolContext } from './tool-context';
