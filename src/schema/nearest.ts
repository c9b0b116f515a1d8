const MAX_COMPARED = 128;

const simplify = (name: string): string =>
  name
    .slice(0, MAX_COMPARED)
    .toLowerCase()
    .replace(/[\s_.-]/g, '');

/** The candidates that `name` may have been meant for, best first. Case and separators count for nothing. */
export function nearest(name: string, candidates: readonly string[], limit = 3): string[] {
  const { distance } = require('fastest-levenshtein') as typeof import('fastest-levenshtein');
  const given = simplify(name);
  return candidates
    .map((candidate) => {
      const known = simplify(candidate);
      const share = distance(given, known) / Math.max(given.length, known.length, 1);
      const overlaps = Math.min(given.length, known.length) > 2 && (known.includes(given) || given.includes(known));
      return { candidate, share, near: share <= 0.5 || overlaps };
    })
    .filter(({ near }) => near)
    .sort((a, b) => a.share - b.share)
    .slice(0, limit)
    .map(({ candidate }) => candidate);
}
