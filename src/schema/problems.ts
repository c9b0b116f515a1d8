import { messages, shorten } from './messages';
import type { Problem } from './shape';

/** The most problems that are spelled out. The rest are counted. */
export const MAX_PROBLEMS = 50;

export type Path = readonly PropertyKey[];

/** A path as a linked list from its last step, so that adding a step is cheap. The root is `undefined`. */
export type Place = { readonly parent: Place; readonly key: string | number } | undefined;

export function pathOf(place: Place): (string | number)[] {
  return place ? [...pathOf(place.parent), place.key] : [];
}

/** Such as `lines[0].qty` or `stock["red pen"]`. */
export function formatPath(path: Path): string {
  return path.reduce<string>((text, key) => {
    if (typeof key === 'number') return `${text}[${key}]`;
    const name = shorten(String(key));
    if (!/^[\p{L}_$][\p{L}\p{N}_$-]*$/u.test(name)) return `${text}[${JSON.stringify(name)}]`;
    return text ? `${text}.${name}` : name;
  }, '');
}

/** The problems found in one value. Messages are built only for the first `MAX_PROBLEMS`. */
export class Problems {
  count = 0;
  private readonly listed: Problem[] = [];
  /** The paths that already have a problem. Later checks do not report them again. */
  private settled: readonly string[] = [];
  private full = false;

  add(path: Path, message: () => string): void {
    if (this.full) return;
    if (this.listed.length < MAX_PROBLEMS) {
      const place = formatPath(path);
      if (this.settled.includes(place)) return;
      this.listed.push({ path: place, message: message() });
    }
    this.count++;
  }

  /** Ends the first round of checks. The next round reports only paths that have no problem yet. */
  settle(): void {
    this.settled = this.listed.map(({ path }) => path);
    this.full = this.count > MAX_PROBLEMS;
  }

  list(): readonly Problem[] {
    const unlisted = this.count - this.listed.length;
    return unlisted > 0 ? [...this.listed, { path: '', message: messages.more(unlisted) }] : this.listed;
  }
}
