import { newId } from '../../core/ids';
import type { Media } from '../../core/items';
import type { GeneratedFile } from '../../model/model';
import type { Run } from '../run';

/** Saves each file that a model generated as an artifact, so that the log holds only its name. */
export async function saveFiles({ workspace }: Run, files: readonly GeneratedFile[]): Promise<Media[]> {
  const { extension } = require('mime-types') as typeof import('mime-types');
  const media: Media[] = [];
  for (const { mimeType, data } of files) {
    const name = `generated-${newId().slice(0, 8)}.${extension(mimeType) || 'bin'}`;
    media.push({ name, version: await workspace.artifacts.save(name, data, mimeType), mimeType, bytes: data.length });
  }
  return media;
}
