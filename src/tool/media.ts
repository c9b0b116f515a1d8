import { types } from 'node:util';
import { ConfigError } from '../core/errors';
import { newId } from '../core/ids';
import { mimeTypeOf, typeBySignature } from '../core/mime-type';
import { say } from '../core/prompts';
import type { StoredArtifact } from '../log/store';
import { serialize } from '../schema/serialize';

const MAX_BYTES = 20 * 2 ** 20;
const ATTACHMENT: unique symbol = Symbol.for('toolhand.attachment');

/** A picture or document in a tool's result. In the result's text it is a short note. */
export interface Attachment {
  /** The name of the artifact that it is saved as. */
  readonly name: string;
  readonly mimeType: string;
  readonly data: Uint8Array;
  /** Set when it is an artifact already. */
  readonly version?: number;
  toJSON(): string;
}

/** The attachments found so far in the result that is being serialized, each with the name to show for it. */
let collected: Map<Attachment, string> | undefined;

/**
 * A picture for the model to see. Return it from a tool, alone or inside the result.
 * @param data Its bytes, or those in base64.
 * @param mimeType Needed only for a format that cannot be told from its bytes.
 */
export function image(data: Uint8Array | string, mimeType?: string): Attachment {
  const bytes = typeof data === 'string' ? fromBase64(data) : data;
  checkData('An image', bytes);
  const signature = typeBySignature(bytes);
  const type = signature?.startsWith('image/') ? signature : mimeTypeOf(bytes, '', mimeType);
  // A path such as charts/sales is valid base64 too, so the decoded bytes must look like a picture.
  if (typeof data === 'string' && type !== signature && !Buffer.from(bytes).includes('<svg')) throw notBase64();
  if (!type.startsWith('image/')) {
    throw new ConfigError(`image() was given no picture that it knows, but ${type}. Use file() for a document.`);
  }
  return attachment(`image-${newId().slice(0, 8)}`, type, bytes);
}

/**
 * A document for the model to read, such as a PDF. Return it from a tool, alone or inside the result.
 * @param data Its bytes, or its text.
 * @param mimeType By default what the name suggests. It is corrected where the bytes show it to be wrong.
 */
export function file(data: Uint8Array | string, name: string, mimeType?: string): Attachment {
  if (typeof name !== 'string' || !name) throw new ConfigError("file() needs a name, such as 'report.pdf'.");
  const bytes = typeof data === 'string' ? Buffer.from(data) : data;
  checkData(name, bytes);
  // The name may be untrusted, so a prefix in it must not select the artifact's owner.
  return attachment(name.replace(/^(user|app|temp):/, '$1-'), mimeTypeOf(data, name, mimeType), bytes);
}

export function stored({ name, mimeType, data, version }: StoredArtifact): Attachment {
  return Object.assign(attachment(name, mimeType, data), { version });
}

export function isAttachment(value: unknown): value is Attachment {
  return typeof value === 'object' && value !== null && ATTACHMENT in value;
}

/**
 * A result as text, and the attachments in it.
 * @param names The names that attachments were saved under.
 */
export function serializeResult(
  value: unknown,
  names?: ReadonlyMap<Attachment, string>,
): [text: string, attachments: Attachment[] | undefined] {
  const found = (collected = new Map(names));
  try {
    return [isAttachment(value) ? value.toJSON() : serialize(value), found.size ? [...found.keys()] : undefined];
  } finally {
    collected = undefined;
  }
}

export function fitsInResult(bytes: number): boolean {
  return bytes <= MAX_BYTES;
}

/** `Buffer.from` skips whatever is not base64, and so would make bytes of a path. */
function fromBase64(text: string): Buffer {
  const encoded = text.replace(/^data:[^,]*,/, '');
  if (/[^\w+/=\s-]/.test(encoded)) throw notBase64();
  return Buffer.from(encoded, 'base64');
}

function notBase64(): ConfigError {
  return new ConfigError("image() takes a picture's bytes or their base64, not a path or a URL. Read the file first.");
}

function checkData(subject: string, data: Uint8Array): void {
  if (!types.isUint8Array(data)) throw new ConfigError(`${subject} must be given as a Uint8Array or a string.`);
  if (!fitsInResult(data.length))
    throw new ConfigError(`${subject} is over the limit of 20 MiB for a file in a result.`);
}

function attachment(name: string, mimeType: string, data: Uint8Array): Attachment {
  const toJSON = (): string => {
    const shown = collected?.get(self) ?? name;
    collected?.set(self, shown);
    return say.attached(shown, mimeType);
  };
  const self: Attachment = { name, mimeType, data, toJSON };
  return Object.defineProperty(self, ATTACHMENT, { value: true });
}
