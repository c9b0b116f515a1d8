import { type Charset, charsetOf, decodeText, isCharset } from '../core/encoding';
import { StateError } from '../core/errors';
import { newId } from '../core/ids';
import { isViewable } from '../core/items';
import { mimeTypeOf } from '../core/mime-type';
import { slice } from '../core/text';
import { LostLeaseError } from '../log/lease';
import { checkName, type Owners, ownerOf, ownersOf } from '../log/names';
import { waitForStore } from '../log/store-timeout';
import type { ByteRange, Guard, NewArtifact, Owner, Store, StoredArtifact, Wait } from '../log/store';
import { MemoryArtifacts } from './memory-artifacts';
import { indexOf, PIECE_BYTES, type TextIndex } from './text-index';

const MAX_BYTES = 100 * 2 ** 20;
const LOCAL: Owner = 'log:';

/** One version of a named file. */
export interface Artifact extends Omit<StoredArtifact, 'index'> {
  /**
   * The data as text, without a byte-order mark. Throws a `StateError` if the file is not text.
   * @param charset Such as `windows-1250`. By default it is the one in the file's type, or else it is detected.
   */
  text(charset?: string): string;
  /** The charset that `text()` uses, and whether that is a guess. `undefined` if the file is not text. */
  charset(): { readonly name: string; readonly isGuess: boolean } | undefined;
}

/** Named, versioned files of the session, or with a `user:` prefix of the user. A name is only a label, never a path. */
export interface Artifacts {
  /** The newest version, unless one is named. */
  load(name: string, version?: number): Promise<Artifact | undefined>;
  /**
   * Adds a version and gives its number, counting from 0. The version is removed if the call fails.
   * @param mimeType By default what the name suggests. It is corrected where the bytes show it to be wrong.
   */
  save(name: string, data: string | Uint8Array, mimeType?: string): Promise<number>;
  list(): Promise<string[]>;
}

export type SavedArtifact = Pick<StoredArtifact, 'name' | 'version'>;

export interface TextSlice {
  readonly mimeType: string;
  /** Absent if the file is not text. */
  readonly text?: string;
  /** The number of characters in the whole file. */
  readonly size: number;
  /** The charset that the text was read in, if that is a guess. */
  readonly guessedCharset?: string;
}

/** A run's artifacts: in the store, or in memory while the run has no log there. */
export class RunArtifacts implements Artifacts {
  private local?: MemoryArtifacts;

  /** @param guard The condition that the store checks on each save. By default, that the log has not been erased. */
  constructor(
    private readonly owners: Owners,
    private readonly guard = (): Guard | undefined => ({ logId: owners.logId }),
  ) {}

  async load(name: string, version?: number): Promise<Artifact | undefined> {
    // Names and versions often come from a model, and one that cannot exist is simply not there.
    if (version !== undefined && !(Number.isSafeInteger(version) && version >= 0)) return undefined;
    const found = await this.find(name, version);
    if (!found) return undefined;
    const { index: _, ...artifact } = found;
    return { ...artifact, text: (charset) => textOf(found, charset), charset: () => charsetFor(found, undefined) };
  }

  /** Some characters of the newest version. Of a long file, only the pieces that hold them are loaded. */
  async readText(name: string, offset: number, length: number, charset?: string): Promise<TextSlice | undefined> {
    const start = await this.find(name, undefined, { start: 0, end: PIECE_BYTES });
    if (start?.index && charset === undefined) return this.readIndexed(start, offset, length);
    // A long text has no index if it was saved in store format 1, and its index does not hold for another charset.
    const hasMoreText = start && start.size > PIECE_BYTES && charsetFor(start, charset);
    const found = hasMoreText ? await this.find(start.name, start.version) : start;
    if (!found) return undefined;
    const { mimeType, data } = found;
    const used = charsetFor(found, charset);
    if (!used) return { mimeType, size: 0 };
    const whole = decodeText(data, used.name);
    const guessedCharset = used.isGuess ? used.name : undefined;
    return { mimeType, text: slice(whole, offset, length), size: whole.length, guessedCharset };
  }

  async save(name: string, data: string | Uint8Array, mimeType?: string): Promise<number> {
    checkName(name, 'An artifact name');
    if (name.startsWith('app:')) throw new StateError(`${name}: an artifact belongs to a session or a user, not app:.`);
    if (typeof data !== 'string' && !ArrayBuffer.isView(data)) {
      throw new StateError(`The data of ${name} must be a string or a Uint8Array.`);
    }
    if (Buffer.byteLength(data) > MAX_BYTES) throw new StateError(`${name} is over the limit of 100 MiB.`);
    const bytes = Buffer.from(data);
    mimeType = mimeTypeOf(typeof data === 'string' ? data : bytes, name, mimeType);
    const index = JSON.stringify(indexOf(bytes, mimeType));
    return this.put({ name: await this.spell(name), mimeType, data: bytes, index });
  }

  /** Saves a file that must not become a new version of another. If its name is taken, it gets a similar one. */
  async saveAsNew(name: string, data: string | Uint8Array, mimeType?: string): Promise<SavedArtifact> {
    if (!(await this.has(name))) {
      const version = await this.save(name, data, mimeType);
      if (version === 0) return { name, version };
      // Another call took the name after the check. The store numbers versions atomically, so only one gets 0.
      await this.remove(name, version);
    }
    const other = similarName(name);
    return { name: other, version: await this.save(other, data, mimeType) };
  }

  async has(name: string): Promise<boolean> {
    return (await this.find(name, undefined, { start: 0, end: 1 })) !== undefined;
  }

  async remove(name: string, version: number): Promise<void> {
    const stored = await this.spell(name);
    await this.use(name, (store, owner) => store.deleteArtifact(owner, stored, version));
  }

  async list(): Promise<string[]> {
    const { store, cancellation } = this.owners;
    const owners = ownersOf(this.owners).filter((owner) => owner !== 'app');
    const lists = [this.local?.listArtifacts(LOCAL) ?? [], ...owners.map((owner) => store!.listArtifacts(owner))];
    return (await waitForStore(cancellation, () => Promise.all(lists))).flat().sort();
  }

  /** Moves what was in memory to the store, now that the run has a log. */
  async moveToStore(): Promise<void> {
    const { local } = this;
    for (const name of (await local?.listArtifacts(LOCAL)) ?? []) {
      if (!ownerOf(name, this.owners)) continue;
      const newest = (await local!.loadArtifact(LOCAL, name))!.version;
      for (let version = 0; version <= newest; version++) {
        const artifact = await local!.loadArtifact(LOCAL, name, version);
        if (artifact) await this.put(artifact);
        await local!.deleteArtifact(LOCAL, name, version);
      }
    }
  }

  private async readIndexed(artifact: StoredArtifact, offset: number, length: number): Promise<TextSlice | undefined> {
    const { encoding, marks, isGuess = !encoding.startsWith('utf') } = JSON.parse(artifact.index!) as TextIndex;
    const [skipped, start] = marks.findLast(([character]) => character <= offset)!;
    const [, end] = marks.find(([character]) => character >= offset + length) ?? marks.at(-1)!;
    const pieces = await this.find(artifact.name, artifact.version, { start, end });
    if (!pieces) return undefined;
    const text = slice(decodeText(pieces.data, encoding, start === 0), offset - skipped, length);
    return { mimeType: pieces.mimeType, text, size: marks.at(-1)![0], guessedCharset: isGuess ? encoding : undefined };
  }

  private async put(artifact: NewArtifact): Promise<number> {
    const { store, logId, runId } = this.owners;
    // With no lease to fence the write, the log may have been erased and its id used again. The run is then gone.
    const isUnfenced = logId !== undefined && runId !== undefined && !this.guard()?.holder;
    if (isUnfenced && !(await store!.getRun(runId))) throw new LostLeaseError();
    const version = await this.use(artifact.name, (store, owner, wait) =>
      store.saveArtifact(owner, artifact, this.guard(), wait),
    );
    if (version === undefined) throw new LostLeaseError();
    return version;
  }

  private async find(name: string, version?: number, range?: ByteRange): Promise<StoredArtifact | undefined> {
    const stored = await this.spell(name);
    return this.use(name, (store, owner) => store.loadArtifact(owner, stored, version, range));
  }

  /** The stored spelling of a name. macOS and a model may use different Unicode normal forms for its accents. */
  private async spell(name: string): Promise<string> {
    const composed = name.normalize();
    if (composed === name && name.normalize('NFD') === name) return name;
    const names = await this.use(name, (store, owner) => store.listArtifacts(owner));
    return names.includes(name) ? name : (names.find((other) => other.normalize() === composed) ?? name);
  }

  private use<T>(
    name: string,
    operation: (store: Pick<Store, keyof MemoryArtifacts>, owner: Owner, wait?: Wait) => Promise<T>,
  ): Promise<T> {
    const { store, cancellation } = this.owners;
    const owner = ownerOf(name, this.owners);
    if (!owner) return operation((this.local ??= new MemoryArtifacts()), LOCAL);
    return waitForStore(cancellation, (wait) => operation(store!, owner, wait));
  }
}

/** `report.csv` with a random suffix before its extension. */
export function similarName(name: string): string {
  return name.slice(-150).replace(/(\.[^.]*)?$/, `-${newId().slice(0, 8)}$&`);
}

/** The charset that the caller names, or else the file's own. `undefined` if the file is not text. */
function charsetFor({ data, mimeType }: StoredArtifact, name: string | undefined): Charset | undefined {
  if (name === undefined) return charsetOf(data, mimeType);
  if (!isCharset(name)) throw new StateError(`There is no charset ${name}. Name one such as windows-1250.`);
  const type = mimeType.replace(/;.*/, '');
  return charsetOf(data, isViewable(type) ? type : `${type}; charset=${name}`) && { name, isGuess: false };
}

function textOf(artifact: StoredArtifact, charset: string | undefined): string {
  const used = charsetFor(artifact, charset);
  if (!used) throw new StateError(`${artifact.name} is not text (its type is ${artifact.mimeType}). Read its data.`);
  return decodeText(artifact.data, used.name);
}
