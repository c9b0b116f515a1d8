export { type ChatHandler, chatHandler } from './handler';
export type { ChatOptions, ChatUser, Prepared, PrepareRequest, Reveal } from './options';
