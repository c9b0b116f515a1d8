import type { ComponentChildren, JSX } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import { useKept } from './client';

const MOVES: Record<string, number> = { ArrowUp: -1, ArrowDown: 1, Home: -Infinity, End: Infinity };

/** Links that are one stop for Tab, however many they are. The arrow keys, Home and End choose among them. */
export function Links({ class: name, children }: { class: string; children: ComponentChildren }): JSX.Element {
  const list = useRef<HTMLDivElement>(null);
  const links = (): HTMLAnchorElement[] => [...list.current!.querySelectorAll('a')];
  useLayoutEffect(() => {
    const all = links();
    const stop = all.find((link) => link.getAttribute('aria-current') === 'true') ?? all[0];
    for (const link of all) link.tabIndex = link === stop ? 0 : -1;
  });
  const onKeyDown = (event: KeyboardEvent): void => {
    if (!(event.key in MOVES)) return;
    event.preventDefault();
    const all = links();
    const index = all.indexOf(event.target as HTMLAnchorElement) + MOVES[event.key]!;
    const link = all[Math.max(0, Math.min(index, all.length - 1))]!;
    link.focus();
    location.replace(link.href);
  };
  return (
    <div class={name} ref={list} onKeyDown={onKeyDown}>
      {children}
    </div>
  );
}

export interface Paging {
  /** Of the page that is shown. */
  readonly after?: string;
  turn(next?: string): void;
}

/** The current page of a list. `turn(cursor)` goes to the next page, and `turn()` to the previous one. */
export function usePaging(key: string): Paging {
  const [cursors, setCursors] = useKept<readonly string[]>(`page ${key}`, []);
  return { after: cursors.at(-1), turn: (next) => setCursors(next ? [...cursors, next] : cursors.slice(0, -1)) };
}

export function Pager({ paging: { after, turn }, next }: { paging: Paging; next?: string }): JSX.Element | null {
  if (!after && !next) return null;
  // A button that is disabled outright would drop the focus on the last page.
  return (
    <div class="pager">
      <button class="button" data-repeatable aria-disabled={!after} onClick={() => turn()}>
        Newer
      </button>
      <button class="button" data-repeatable aria-disabled={!next} onClick={() => next && next !== after && turn(next)}>
        Older
      </button>
    </div>
  );
}
