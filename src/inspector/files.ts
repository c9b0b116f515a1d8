import { charsetOf, decodeText } from '../core/encoding';
import type { UploadedFile } from '../run/options';
import type { FileView, Upload } from './protocol';

export function filesOf(uploads: readonly Upload[] = []): UploadedFile[] {
  return uploads.map(({ name, base64 }) => ({ name, data: Buffer.from(base64, 'base64') }));
}

export function viewFile({ name, mimeType, data }: { name: string; mimeType: string; data: Uint8Array }): FileView {
  const charset = charsetOf(data, mimeType)?.name;
  return { name, mimeType, base64: Buffer.from(data).toString('base64'), text: charset && decodeText(data, charset) };
}
