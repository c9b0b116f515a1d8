export { type ChatHandler, chatHandler } from './handler';
export type { ChatOptions, ChatUser, Reveal } from './options';
