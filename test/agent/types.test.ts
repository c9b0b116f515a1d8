import { join } from 'node:path';
import { typeErrors } from '../support/type-check';

test('tsc rejects each marked misuse, and nothing else', () => {
  expect(typeErrors(['checks.ts', 'approval-rules.ts'].map((name) => join(__dirname, 'types', name)))).toEqual([]);
});
