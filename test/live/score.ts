import type { Question } from '../conformance/bfcl/data';
import { toolNameOf } from '../conformance/bfcl/generate';
import { isObject } from '../conformance/bfcl/meaning';

export interface Call {
  readonly name: string;
  readonly arguments: string;
}

/** BFCL compares text without regard to case, spaces and this punctuation. */
const plain = (text: string): string => text.toLowerCase().replace(/[ ,./\-_*^]/g, '');

/** In strict mode `null` is the only way to leave an argument out, so it counts as left out. */
function fits(value: unknown, right: unknown): boolean {
  if (value === undefined || value === null) return right === '' || right === null;
  if (typeof right === 'string') return typeof value === 'string' && plain(value) === plain(right);
  if (Array.isArray(right))
    return Array.isArray(value) && value.length === right.length && right.every((item, at) => fits(value[at], item));
  if (!isObject(right)) return value === right;
  if (!isObject(value)) return false;
  return Object.keys({ ...value, ...right }).every((key) =>
    [key in right ? right[key] : null].flat().some((one) => fits(value[key], one)),
  );
}

function matches(call: Call, { name, acceptable }: Question['calls'][number]): boolean {
  try {
    return call.name === toolNameOf(name) && fits(JSON.parse(call.arguments), acceptable);
  } catch {
    return false;
  }
}

/** Whether the calls pair off with the right ones, in any order, with none left over. */
export function isRight([first, ...rest]: readonly Call[], expected: Question['calls']): boolean {
  if (!first) return expected.length === 0;
  return expected.some((one, at) => matches(first, one) && isRight(rest, expected.toSpliced(at, 1)));
}
