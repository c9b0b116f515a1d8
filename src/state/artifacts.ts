import { StateError } from '../core/errors';
import { checkName, type Owners, ownerOf, ownersOf } from '../log/names';
import type { StoredArtifact } from '../log/store';

const MAX_BYTES = 100 * 2 ** 20;

/** One version of a named file. */
export interface Artifact extends StoredArtifact {
  /** The data as UTF-8, without a byte-order mark. */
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

/** A run's artifacts: in the store, or in memory while the run has no log there. */
export class RunArtifacts implements Artifacts {
  private readonly local = new Map<string, StoredArtifact[]>();

  constructor(private readonly owners: Owners) {}

  async load(name: string, version?: number): Promise<Artifact | undefined> {
    // Names and versions often come from a model, and one that cannot exist is simply not there.
    if (version !== undefined && !(Number.isSafeInteger(version) && version >= 0)) return undefined;
    const owner = ownerOf(name, this.owners);
    const found = owner
      ? await this.owners.store!.loadArtifact(owner, name, version)
      : this.local.get(name)?.findLast((one) => one.version === (version ?? one.version));
    if (!found) return undefined;
    const data = owner ? found.data : Buffer.from(found.data);
    return { ...found, data, text: () => new TextDecoder().decode(data) };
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

    const artifact = { name, mimeType, data: Buffer.from(data) };
    const owner = ownerOf(name, this.owners);
    if (owner) {
      await this.owners.checkLease?.();
      return this.owners.store!.saveArtifact(owner, artifact);
    }
    const versions = this.local.get(name) ?? [];
    this.local.set(name, versions);
    const version = (versions.at(-1)?.version ?? -1) + 1;
    versions.push({ ...artifact, version });
    return version;
  }

  async remove(name: string, version: number): Promise<void> {
    const owner = ownerOf(name, this.owners);
    if (owner) return this.owners.store!.deleteArtifact(owner, name, version);
    const others = this.local.get(name)?.filter((one) => one.version !== version);
    if (others?.length) this.local.set(name, others);
    else this.local.delete(name);
  }

  async list(): Promise<string[]> {
    const owners = ownersOf(this.owners).filter((owner) => owner !== 'app');
    const stored = await Promise.all(owners.map((owner) => this.owners.store!.listArtifacts(owner)));
    return [...this.local.keys(), ...stored.flat()].sort();
  }

  /** Moves what was in memory to the store, now that the run has a log. */
  async moveToStore(): Promise<void> {
    for (const [name, versions] of this.local) {
      const owner = ownerOf(name, this.owners);
      if (!owner) continue;
      for (const { version: _, ...artifact } of versions) await this.owners.store!.saveArtifact(owner, artifact);
      this.local.delete(name);
    }
  }
}
