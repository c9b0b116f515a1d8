import type { ByteRange, NewArtifact, Owner, StoredArtifact } from '../log/store';

/** A store's artifact methods, in memory. Callers get copies of the data. */
export class MemoryArtifacts {
  protected readonly artifacts = new Map<Owner, Map<string, StoredArtifact[]>>();

  async saveArtifact(owner: Owner, { name, mimeType, data, index }: NewArtifact): Promise<number | undefined> {
    const names = this.artifacts.get(owner) ?? new Map<string, StoredArtifact[]>();
    const versions = names.get(name) ?? [];
    const version = (versions.at(-1)?.version ?? -1) + 1;
    versions.push({ name, version, mimeType, index, size: data.length, data: Buffer.from(data) });
    this.artifacts.set(owner, names.set(name, versions));
    return version;
  }

  async loadArtifact(
    owner: Owner,
    name: string,
    version?: number,
    range?: ByteRange,
  ): Promise<StoredArtifact | undefined> {
    const versions = this.artifacts.get(owner)?.get(name);
    const artifact = versions?.findLast((one) => one.version === (version ?? one.version));
    return artifact && { ...artifact, data: Buffer.from(artifact.data.subarray(range?.start, range?.end)) };
  }

  async listArtifacts(owner: Owner): Promise<string[]> {
    return [...(this.artifacts.get(owner)?.keys() ?? [])].sort();
  }

  async deleteArtifact(owner: Owner, name: string, version: number): Promise<void> {
    const names = this.artifacts.get(owner);
    const others = names?.get(name)?.filter((one) => one.version !== version);
    if (others?.length) names!.set(name, others);
    else names?.delete(name);
  }
}
