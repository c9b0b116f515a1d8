import { extname } from 'node:path';
import { mimeTypeOf } from '../core/mime-type';
import type { UploadedFile } from '../run/options';
import { HttpError } from './errors';
import type { Attachment } from './protocol';

export const MAX_FILES = 20;
const MAX_STEM = 80;

/** Only `data:` URLs are taken. Any other would have this server, or the model's, fetch what a browser names. */
export function uploadOf({ url, name, mimeType }: Attachment): UploadedFile {
  if (!/^data:/i.test(url)) throw new HttpError(400, 'A file must come as a data: URL.');
  const head = url.slice(0, Math.max(url.indexOf(','), 0));
  const data = url.slice(head.length + 1);
  if (!/;base64$/i.test(head) || /[^\w+/=\s-]/.test(data))
    throw new HttpError(400, "A file's data: URL must be in base64.");
  const type = /^[\w.+-]{1,100}\/[\w.+-]{1,100}/.exec(mimeType || head.slice('data:'.length))?.[0];
  const charset = /;\s*charset="?([\w-]{1,40})/i.exec(`${mimeType};${head}`)?.[1];
  const bytes = Buffer.from(data, 'base64');
  const checked = mimeTypeOf(bytes, name ?? '', `${type ?? ''}${charset ? `; charset=${charset}` : ''}`);
  return {
    mimeType: checked,
    data: bytes,
    name: plainName(name ?? '', type?.toLowerCase() ?? checked),
    renameIfTaken: true,
  };
}

/** A name with an extension, and with no prefix such as `user:` to choose whose artifact it is. */
function plainName(name: string, mimeType = ''): string {
  const { extension } = require('mime-types') as typeof import('mime-types');
  const plain = name.replace(/[^\p{L}\p{N}\p{M} ()_.-]/gu, '_');
  const given = /^\.\w{1,20}$/.test(extname(plain)) ? extname(plain) : '';
  const stem = [...plain.slice(0, plain.length - given.length).slice(0, 2 * MAX_STEM)].slice(0, MAX_STEM).join('');
  return stem.replace(/^\.*$/, 'file') + (given || `.${extension(mimeType) || 'bin'}`);
}
