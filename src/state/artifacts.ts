import { decodeText, encodingOf } from '../core/encoding';
import { StateError } from '../core/errors';
import { slice } from '../core/text';
import { lostLease } from '../log/lease';
import { checkName, type Owners, ownerOf, ownersOf } from '../log/names';
import { waitForStore } from '../log/store-timeout';
import type { ByteRange, Guard, NewArtifact, Owner, Store, StoredArtifact, Wait } from '../log/store';
import { MemoryArtifacts } from './memory-artifacts';
import { indexOf, PIECE_BYTES, type TextIndex } from './text-index';

const MAX_BYTES = 100 * 2 ** 20;
const LOCAL: Owner = 'log:';

/** One version of a named file. */
export interface Artifact extends Omit<StoredArtifact, 'index'> {
  /** The data as text, in whichever encoding it was saved, without a byte-order mark. */
  text(): string;
}

/** Named, versioned files of the session, or with a `user:` prefix of the user. A name is only a label, never a path. */
export interface Artifacts {
  /** The newest version, unless one is named. */
  load(name: string, version?: number): Promise<Artifact | undefined>;
  /** Adds a version and gives its number, counting from 0. It goes again if the call fails. The type defaults to what the name suggests. */
  save(name: string, data: string | Uint8Array, mimeType?: string): Promise<number>;
  list(): Promise<string[]>;
}

export interface TextSlice {
  readonly mimeType: string;
  /** Absent if the file is not text. */
  readonly text?: string;
  /** The number of characters in the whole file. */
  readonly size: number;
}

/** A run's artifacts: in the store, or in memory while the run has no log there. */
export class RunArtifacts implements Artifacts {
  private local?: MemoryArtifacts;

  /** @param guard What must hold for a file to be saved. By default, that its log has not been erased. */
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
    return { ...artifact, text: () => decodeText(found.data, encodingOf(found.data, found.mimeType)) };
  }

  /** Some characters of the newest version. Of a long file, only the pieces that hold them are loaded. */
  async readText(name: string, offset: number, length: number): Promise<TextSlice | undefined> {
    let found = await this.find(name, undefined, { start: 0, end: PIECE_BYTES });
    if (found?.index) {
      const { encoding, marks } = JSON.parse(found.index) as TextIndex;
      const [skipped, start] = marks.findLast(([character]) => character <= offset)!;
      const [, end] = marks.find(([character]) => character >= offset + length) ?? marks.at(-1)!;
      found = await this.find(found.name, found.version, { start, end });
      const text = found && slice(decodeText(found.data, encoding, start === 0), offset - skipped, length);
      return found && { mimeType: found.mimeType, text, size: marks.at(-1)![0] };
    }
    // Format 1 kept no index.
    if (found && found.size > PIECE_BYTES && isText(found)) found = await this.find(found.name, found.version);
    if (!found) return undefined;
    const { mimeType, data } = found;
    const whole = isText(found) ? decodeText(data, encodingOf(data, mimeType)) : undefined;
    return { mimeType, text: whole && slice(whole, offset, length), size: whole?.length ?? 0 };
  }

  async save(name: string, data: string | Uint8Array, mimeType?: string): Promise<number> {
    checkName(name, 'An artifact name');
    if (name.startsWith('app:')) throw new StateError(`${name}: an artifact belongs to a session or a user, not app:.`);
    if (typeof data !== 'string' && !ArrayBuffer.isView(data)) {
      throw new StateError(`The data of ${name} must be a string or a Uint8Array.`);
    }
    if (Buffer.byteLength(data) > MAX_BYTES) throw new StateError(`${name} is over the limit of 100 MiB.`);
    mimeType ??=
      (require('mime-types') as typeof import('mime-types')).lookup(name) ||
      (typeof data === 'string' ? 'text/plain' : 'application/octet-stream');

    const bytes = Buffer.from(data);
    const index = JSON.stringify(indexOf(bytes, mimeType));
    return this.put({ name: await this.spell(name), mimeType, data: bytes, index });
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

  private async put(artifact: NewArtifact): Promise<number> {
    const { store, logId, runId } = this.owners;
    const isAtRest = logId !== undefined && runId !== undefined && !this.guard()?.holder;
    if (isAtRest && !(await store!.getRun(runId))) throw lostLease();
    const version = await this.use(artifact.name, (store, owner, wait) =>
      store.saveArtifact(owner, artifact, this.guard(), wait),
    );
    if (version === undefined) throw lostLease();
    return version;
  }

  private async find(name: string, version?: number, range?: ByteRange): Promise<StoredArtifact | undefined> {
    const stored = await this.spell(name);
    return this.use(name, (store, owner) => store.loadArtifact(owner, stored, version, range));
  }

  /** The name as it was first saved. A Mac and a model may compose its accents differently. */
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

function isText({ mimeType, data }: StoredArtifact): boolean {
  return mimeType.startsWith('text/') || encodingOf(data, mimeType) !== undefined;
}
