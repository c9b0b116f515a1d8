import { extname } from 'node:path';
import type { UploadedFile } from '../run/options';
import { Problem } from './problem';
import type { Attachment } from './protocol';

export const MAX_FILES = 20;
const MAX_STEM = 100;
const MAX_EXTENSION = 20;

/** Only `data:` URLs are taken. Any other would have this server, or the model's, fetch what a browser names. */
export function decode({ url, name, mimeType }: Attachment): UploadedFile {
  if (!/^data:/i.test(url)) throw new Problem(400, 'A file must come as a data: URL.');
  const head = url.slice(0, Math.max(url.indexOf(','), 0));
  const data = url.slice(head.length + 1);
  if (!/;base64$/i.test(head) || /[^\w+/=\s-]/.test(data))
    throw new Problem(400, "A file's data: URL must be in base64.");
  const type = /^[\w.+-]{1,100}\/[\w.+-]{1,100}/.exec(mimeType || head.slice('data:'.length))?.[0];
  return { name: name ?? '', mimeType: type?.toLowerCase(), data: Buffer.from(data, 'base64') };
}

/** Gives each file a name of its own with no prefix such as `user:`, so that an upload can replace no artifact. */
export function named(files: readonly UploadedFile[], existing: readonly string[]): UploadedFile[] {
  const { extension } = require('mime-types') as typeof import('mime-types');
  const taken = new Set(existing);
  return files.map((file) => {
    const given = extname(file.name).length > MAX_EXTENSION ? '' : extname(file.name);
    const plain = (text: string): string => text.replace(/[^\p{L}\p{N}\p{M} ()_.-]/gu, '_');
    const stem = plain(file.name.slice(0, Math.min(file.name.length - given.length, MAX_STEM))).replace(
      /^\.*$/,
      'file',
    );
    const ending = given.length > 1 ? plain(given) : `.${extension(file.mimeType ?? '') || 'bin'}`;
    let name = stem + ending;
    for (let copy = 2; taken.has(name); copy++) name = `${stem} (${copy})${ending}`;
    taken.add(name);
    return { ...file, name };
  });
}
