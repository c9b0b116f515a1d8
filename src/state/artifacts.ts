import { StateError } from '../core/errors';
import { checkName, type Home, ownerOf, ownersOf } from '../log/names';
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
  /** Adds a version at once and gives its number, counting from 0. The type defaults to what the name suggests. */
  save(name: string, data: string | Uint8Array, mimeType?: string): Promise<number>;
  list(): Promise<string[]>;
}

/** A run's artifacts: in the store, or in memory while the run has no log there. */
export class RunArtifacts implements Artifacts {
  private readonly local = new Map<string, StoredArtifact[]>();

  constructor(private readonly home: Home) {}

  async load(name: string, version?: number): Promise<Artifact | undefined> {
    // Names and versions often come from a model, and one that cannot exist is simply not there.
    if (version !== undefined && !(Number.isSafeInteger(version) && version >= 0)) return undefined;
    const owner = ownerOf(name, this.home);
    const found = owner
      ? await this.home.store!.loadArtifact(owner, name, version)
      : this.local.get(name)?.at(version ?? -1);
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
    const owner = ownerOf(name, this.home);
    if (owner) {
      await this.home.checkLease?.();
      return this.home.store!.saveArtifact(owner, artifact);
    }
    const versions = this.local.get(name) ?? [];
    this.local.set(name, versions);
    return versions.push({ ...artifact, version: versions.length }) - 1;
  }

  async list(): Promise<string[]> {
    const owners = ownersOf(this.home).filter((owner) => owner !== 'app');
    const stored = await Promise.all(owners.map((owner) => this.home.store!.listArtifacts(owner)));
    return [...this.local.keys(), ...stored.flat()].sort();
  }

  /** Moves what was in memory to the store, now that the run has a log. */
  async moveToStore(): Promise<void> {
    for (const [name, versions] of this.local) {
      const owner = ownerOf(name, this.home);
      if (!owner) continue;
      for (const { version: _, ...artifact } of versions) await this.home.store!.saveArtifact(owner, artifact);
      this.local.delete(name);
    }
  }
}
