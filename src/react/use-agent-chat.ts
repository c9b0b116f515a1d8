import type { UIMessage } from 'ai' with { 'resolution-mode': 'import' };
import { useEffect, useMemo, useSyncExternalStore } from 'react';
import { ChatClient } from './client';
import type { AgentChat, AgentChatOptions } from './types';

/**
 * Shows a chat of a `chatHandler`, and keeps it equal to what the server has stored. It loads the history, reconnects,
 * and shows turns from other tabs, staff and reminders as they happen.
 */
export function useAgentChat<M extends UIMessage = UIMessage>(options: AgentChatOptions<M>): AgentChat<M> {
  const { id, api } = options;
  const untyped = options as unknown as AgentChatOptions;
  const client = useMemo(() => new ChatClient(untyped), [id, api]);
  useEffect(() => {
    client.options = untyped;
  });
  const snapshot = useSyncExternalStore(client.subscribe, client.getSnapshot, client.getSnapshot);
  return useMemo(() => ({ id, ...snapshot, ...client.actions }) as unknown as AgentChat<M>, [client, snapshot]);
}
