export interface Lock {
  /** Resolves once all earlier callers have unlocked. Absent if the keys were free. */
  readonly ready?: Promise<unknown>;
  unlock(): void;
}

/** A mutex for each key, granted in the order asked. A caller asks for all its keys at once, so there is no deadlock. */
export class KeyedMutex {
  /** For each key, resolves when the last to have asked for it unlocks. */
  private readonly ends = new Map<string, Promise<void>>();

  lock(keys: readonly string[]): Lock {
    const { ends } = this;
    const others = new Set(keys.flatMap((key) => ends.get(key) ?? []));
    const ready = others.size ? Promise.all(others) : undefined;
    let unlock!: () => void;
    const end: Promise<void> = Promise.all([ready, new Promise<void>((resolve) => (unlock = resolve))]).then(() => {
      for (const key of keys) if (ends.get(key) === end) ends.delete(key);
    });
    for (const key of keys) ends.set(key, end);
    return { ready, unlock };
  }
}
