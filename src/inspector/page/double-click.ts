/**
 * Makes a double click, or a held Enter, act once. The first press often puts another control in the same place, such
 * as Stop after Send or the next call's Approve, and the second must not reach it. A control that is safe to press
 * again and again opts out with `data-repeatable`.
 */
export function ignoreRepeatedPresses(): void {
  const ignore = (event: Event): void => {
    if (!(event.target as Element).closest(':is(a, button):not([data-repeatable])')) return;
    event.preventDefault();
    event.stopPropagation();
  };
  // `detail` counts the clicks in quick succession at one place, whichever elements they hit.
  addEventListener('click', (event) => event.detail > 1 && ignore(event), { capture: true });
  addEventListener('keydown', (event) => event.repeat && event.key === 'Enter' && ignore(event), { capture: true });
}
