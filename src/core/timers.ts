/** The longest delay that a timer takes. Given more, it fires at once. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1;
