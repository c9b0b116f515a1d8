import { FORMAT_NAMES } from '../../src/core/metadata';
import { FORMATS } from '../../src/schema/formats';

test('the build step accepts just the formats that the decoder can check', () => {
  expect(FORMAT_NAMES).toEqual([...FORMATS.keys()]);
});
