import { LruCache } from '../core/lru';
import { parseEvent } from '../log/read';
import { keyOf } from '../log/poller';
import type { Services } from '../run/services';
import { messageIdOf, startsTurn } from './turns';

const EVENTS_AT_ONCE = 2000;
const MAX_LANDMARKS = 100_000;
/** Only the events that match are parsed. */
const INDEXED = /"type":"(?:run_started|history_rewound)"|"media":/;

/** An event that begins a run or holds files. */
export interface Landmark {
  readonly seq: number;
  readonly runId: string;
  readonly messageId?: string;
  readonly files?: readonly { readonly name: string; readonly version?: number }[];
  /** Set if the files are a tool's media. */
  readonly toolName?: string;
}

interface Index {
  readonly seq: number;
  readonly landmarks: readonly Landmark[];
}

/** By log and epoch, so a chat that is deleted and begun again gets a new one. An index holds ids and names, and no content. */
const indexes = new LruCache<Index>(MAX_LANDMARKS);

/**
 * Where a chat's messages and files are in its log, leaving out those that an edit has dropped. A process reads a
 * chat's whole log for this once, and after that only the events that are new.
 */
export async function landmarksOf({ store, tenant }: Services, logId: string): Promise<readonly Landmark[]> {
  const address = { tenantId: tenant?.id, logId };
  const [head] = await store.poll([address]);
  if (!head) return [];
  const key = `${head.epoch} ${keyOf(address)}`;
  const known = indexes.get(key) ?? { seq: 0, landmarks: [] };
  if (known.seq >= head.seq) return known.landmarks;
  const landmarks = [...known.landmarks];
  for (let from = known.seq; from < head.seq; from += EVENTS_AT_ONCE) {
    const texts = await store.readEvents(logId, from, Math.min(from + EVENTS_AT_ONCE, head.seq));
    for (const [offset, text] of texts.entries()) if (INDEXED.test(text)) add(landmarks, text, from + offset);
  }
  indexes.set(key, { seq: head.seq, landmarks }, landmarks.length + 10);
  return landmarks;
}

function add(landmarks: Landmark[], text: string, seq: number): void {
  const event = parseEvent(text);
  const { runId } = event;
  if (event.type === 'history_rewound') {
    landmarks.length = landmarks.findLastIndex((one) => one.seq < event.from) + 1;
  } else if (event.type === 'run_started') {
    const files = event.files?.map((name, index) => ({ name, version: event.fileVersions?.[index] }));
    landmarks.push({ seq, runId, messageId: startsTurn(event) ? messageIdOf(event) : undefined, files });
  } else if (event.type === 'tool_finished') {
    landmarks.push({ seq, runId, files: event.media, toolName: event.toolName });
  } else if (event.type === 'model_replied' && !event.delegateCallId) {
    landmarks.push({ seq, runId, files: event.item.media });
  }
}
