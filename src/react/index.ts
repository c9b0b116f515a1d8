'use client';

export type { AgentChat, AgentChatOptions, ChatError } from './types';
export { useAgentChat } from './use-agent-chat';
