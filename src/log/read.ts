import type { LoggedEvent } from '../core/events';
import type { Store } from './store';
import { upgrade } from './upgrade';

export async function readLog(store: Store, logId: string, from: number, to?: number): Promise<LoggedEvent[]> {
  return (await store.readEvents(logId, from, to)).map(parseEvent);
}

export function parseEvent(text: string): LoggedEvent {
  return upgrade(JSON.parse(text) as LoggedEvent);
}
