/** A place in one or more lines. */
export interface Place {
  /** Resolves once all who came before have left. Absent if nobody was there. */
  readonly ahead?: Promise<unknown>;
  leave(): void;
}

/** Named lines, each served in order. All of a caller's lines are joined at once, so no two wait for each other. */
export class Lines {
  private readonly ends = new Map<string, Promise<void>>();

  join(names: readonly string[]): Place {
    const { ends } = this;
    const others = new Set(names.flatMap((name) => ends.get(name) ?? []));
    const ahead = others.size ? Promise.all(others) : undefined;
    let leave!: () => void;
    const end: Promise<void> = Promise.all([ahead, new Promise<void>((resolve) => (leave = resolve))]).then(() => {
      for (const name of names) if (ends.get(name) === end) ends.delete(name);
    });
    for (const name of names) ends.set(name, end);
    return { ahead, leave };
  }
}
