/**
 * A cache that drops its least recently used entries once their sizes add up to more than `maxSize`. The lru-cache package
 * is not used, because on Node 20 file tracing ships another build of it than the one that Node loads.
 */
export class LruCache<Value> {
  /** Least recently used first. */
  private readonly entries = new Map<string, { readonly value: Value; readonly size: number }>();
  private size = 0;

  constructor(private readonly maxSize: number) {}

  get(key: string): Value | undefined {
    const entry = this.entries.get(key);
    if (entry) this.set(key, entry.value, entry.size);
    return entry?.value;
  }

  set(key: string, value: Value, size: number): void {
    this.take(key);
    if (size > this.maxSize) return;
    this.entries.set(key, { value, size });
    this.size += size;
    while (this.size > this.maxSize) this.take(this.entries.keys().next().value!);
  }

  /** Removes an entry, and gives its value. */
  take(key: string): Value | undefined {
    const entry = this.entries.get(key);
    this.entries.delete(key);
    this.size -= entry?.size ?? 0;
    return entry?.value;
  }

  deleteWhere(test: (value: Value) => boolean): void {
    for (const [key, { value }] of this.entries) if (test(value)) this.take(key);
  }
}
