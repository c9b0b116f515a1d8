export { WorkerClient, type RemoteRun, type WorkerClientOptions, type StartOptions } from './client';
export { TemporalError } from './errors';
export type { TemporalOptions } from './options';
export { startWorker, type WorkerOptions } from './worker';
export type { RunIdentity } from '../../tool/context';
export type { Worker } from '../../run/line/work';
