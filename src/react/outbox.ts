import type { Message, Part } from '../http/live-protocol';
import type { NewMessage } from './types';

declare const sessionStorage: Record<string, string>;

/** A message that the server is not yet known to have. */
export interface Outgoing {
  readonly message: Message;
  /** The message that it replaces, if it is an edit. */
  readonly replaces?: string;
  readonly body: object;
  readonly createdAt: number;
}

/** A tab's messages that have not reached the server. They are kept in `sessionStorage`, so a reload loses none. */
export class Outbox {
  private readonly entries = new Map<string, Outgoing>();
  private prefix?: string;

  get all(): Outgoing[] {
    return [...this.entries.values()].sort((a, b) => a.createdAt - b.createdAt);
  }

  get(id: string | undefined): Outgoing | undefined {
    return id === undefined ? undefined : this.entries.get(id);
  }

  /** Loads what was saved for this user's chat. The key comes from the server, so the next user of a tab gets none of it. */
  open(key: string): void {
    const prefix = `toolhand:${key}:`;
    if (prefix === this.prefix) return;
    if (this.prefix) this.entries.clear();
    this.prefix = prefix;
    for (const entry of this.all) this.put(entry);
    withStorage((storage) => {
      for (const [name, json] of Object.entries(storage)) {
        if (!name.startsWith(prefix)) continue;
        const entry = JSON.parse(json) as Outgoing;
        if (!this.entries.has(entry.message.id)) this.entries.set(entry.message.id, marked(entry, 'unsent'));
      }
    });
  }

  put(entry: Outgoing): void {
    this.entries.set(entry.message.id, entry);
    if (this.prefix) withStorage((storage) => (storage[this.prefix + entry.message.id] = JSON.stringify(entry)));
  }

  delete(id: string): void {
    if (this.entries.delete(id)) withStorage((storage) => delete storage[this.prefix + id]);
  }
}

/** Storage can be full or turned off. A message then lasts only as long as the page. */
function withStorage(use: (storage: Record<string, string>) => unknown): void {
  try {
    use(sessionStorage);
  } catch {
    return;
  }
}

export function marked(entry: Outgoing, status: 'sending' | 'unsent'): Outgoing {
  return { ...entry, message: { ...entry.message, metadata: { status } } };
}

export function isSending({ message }: Outgoing): boolean {
  return message.metadata?.status === 'sending';
}

/** `crypto.randomUUID` is missing from pages that are served over plain HTTP. */
export function newId(): string {
  return Array.from(crypto.getRandomValues(new Uint32Array(4)), (word) => word.toString(36)).join('-');
}

export async function partsOf({ text, files = [] }: NewMessage): Promise<Part[]> {
  const attached = await Promise.all(Array.from(files, (file) => ('url' in file ? { ...file } : filePartOf(file))));
  return text ? [...attached, { type: 'text', text }] : attached;
}

async function filePartOf(file: File): Promise<Part> {
  const bytes = new Uint8Array(await file.arrayBuffer());
  let binary = '';
  for (let start = 0; start < bytes.length; start += 8192)
    binary += String.fromCharCode(...bytes.subarray(start, start + 8192));
  const mediaType = file.type || 'application/octet-stream';
  return { type: 'file', filename: file.name, mediaType, url: `data:${mediaType};base64,${btoa(binary)}` };
}
