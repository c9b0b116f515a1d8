import { readLog } from '../log/read';
import type { RunRecord } from '../log/run-record';
import { requestIn } from '../run/line/request';
import type { UploadedFile } from '../run/options';
import type { Artifact } from '../state/artifacts';
import type { Chat } from './chat';
import { landmarksOf } from './log-index';
import { HttpError } from './errors';
import type { Attachment, UserMessage } from './protocol';
import { MAX_FILES, uploadOf } from './uploads';

type File = Pick<Artifact, 'data' | 'mimeType'> & { readonly version?: number };

/**
 * A file that the chat shows: an upload, a generated file, or a revealed tool's media. The session's other artifacts and
 * versions are only for its tools.
 * @param query The query of the file's URL.
 */
export async function loadFile(chat: Chat, name: string, query: URLSearchParams): Promise<File> {
  const [runId, version] = [query.get('run') ?? '', query.get('version')];
  const run = /^[\w.:-]{1,1000}$/.test(runId) ? await chat.services.store.getRun(runId) : undefined;
  const file =
    run?.parent?.logId === chat.logId
      ? await sideRunFile(chat, run, name, version)
      : (queuedFile(chat, run, name, Number(query.get('index'))) ?? (await loggedFile(chat, name, version)));
  if (!file) throw new HttpError(404, 'This chat has no such file.');
  return file;
}

/** The files of a queued message are in its request until it begins. */
function queuedFile({ logId }: Chat, run: RunRecord | undefined, name: string, index: number): File | undefined {
  if (run?.logId !== logId || run.request === undefined || run.title === undefined) return undefined;
  if (run.status !== 'queued' && run.start !== run.end) return undefined;
  const file = requestIn(run).files?.[index];
  return file?.name === name ? { data: file.data as Uint8Array, mimeType: file.mimeType! } : undefined;
}

/** The media of a call that was set aside are in its side run's log. */
async function sideRunFile(
  chat: Chat,
  run: RunRecord,
  name: string,
  version: string | null,
): Promise<File | undefined> {
  const { services, logId, policy } = chat;
  if (!(await landmarksOf(services, logId)).some(({ runId }) => runId === run.parent!.runId)) return undefined;
  const media = (await readLog(services.store, run.logId, 0))
    .flatMap((event) => (event.type === 'tool_finished' && policy.reveals(event.toolName) && event.media) || [])
    .find((one) => one.name === name && String(one.version) === version);
  return media && policy.artifacts.load(name, media.version);
}

/** @param version Null for an upload, whose URL names no version. */
async function loggedFile(chat: Chat, name: string, version: string | null): Promise<File | undefined> {
  const { services, logId, policy } = chat;
  const isAsked = (file: { name: string; version?: number }): boolean =>
    file.name === name && (version === null || String(file.version) === version);
  const landmark = (await landmarksOf(services, logId)).findLast(({ files, messageId, toolName }) => {
    const isUpload = messageId !== undefined;
    return files?.some(isAsked) && isUpload === (version === null) && (!toolName || policy.reveals(toolName));
  });
  const shown = landmark?.files!.findLast(isAsked);
  return shown?.version === undefined ? undefined : policy.artifacts.load(name, shown.version);
}

/**
 * The files to store for a message.
 * @param before The message that it replaces. An edit keeps one of its files by sending that file's URL.
 */
export async function filesOf(chat: Chat, { files }: UserMessage, before?: UserMessage): Promise<UploadedFile[]> {
  if (files.length > MAX_FILES) throw new HttpError(413, `A message can have at most ${MAX_FILES} files.`);
  return Promise.all(
    files.map(async (file) => {
      const kept = before?.files.find(({ url }) => url === file.url);
      return kept ? keep(chat, kept) : uploadOf(file);
    }),
  );
}

/** Whether a stored message has exactly these files. */
export async function hasFiles(chat: Chat, message: UserMessage, files: readonly UploadedFile[]): Promise<boolean> {
  if (message.files.length !== files.length) return false;
  const stored = await Promise.all(message.files.map((file) => loadAttachment(chat, file)));
  return files.every(({ data }, index) => Buffer.from(data).equals(stored[index]!.data));
}

function loadAttachment(chat: Chat, { name, url }: Attachment): Promise<File> {
  return loadFile(chat, name!, new URLSearchParams(url.split('?')[1]));
}

/** A kept file is saved again. It keeps its name unless that could overwrite what a tool has saved under it since. */
async function keep(chat: Chat, file: Attachment): Promise<UploadedFile> {
  const { services, logId, policy } = chat;
  const name = file.name!;
  const { data, mimeType, version } = await loadAttachment(chat, file);
  const isBusy = (await services.store.listRuns({ logId, status: ['running'], limit: 1 })).length > 0;
  const newest = await policy.artifacts.load(name);
  return { name, data, mimeType, renameIfTaken: isBusy || newest?.version !== version };
}

/** A user or a model chose the bytes and the type, so the browser must not run them as a page of this site. */
export function downloadHeaders(mimeType: string): Record<string, string> {
  return {
    'content-type': mimeType,
    'content-security-policy': "sandbox; default-src 'none'; style-src 'unsafe-inline'",
    'content-disposition': mimeType.startsWith('image/') ? 'inline' : 'attachment',
  };
}
