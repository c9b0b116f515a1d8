import { join } from 'node:path';
import { typeErrors } from '../support/type-check';

test('tsc rejects each marked misuse, and nothing else', () => {
  expect(typeErrors([join(__dirname, 'types/checks.ts')])).toEqual([]);
});
