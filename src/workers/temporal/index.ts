export { WorkerClient, type WorkerClientOptions, type StartOptions } from './client';
export { TemporalError } from './errors';
export type { TemporalOptions } from './options';
export type { RemoteRun } from './remote-run';
export { startWorker, type Worker, type WorkerOptions } from './worker';
export type { RunIdentity } from './activities';
