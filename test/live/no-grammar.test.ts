import { callsIn } from './no-grammar';

test.each([
  ['It is sunny.', []],
  [
    '<tool_call>[{"name": "a", "arguments": {"x": [{"y": 1}]}}, {"name": "b", "arguments": {}}]</tool_call>',
    ['{"x": [{"y": 1}]}', '{}'],
  ],
  [`<tool_call>[\n{"name": "a", "arguments": {'x': True,}},\n]</tool_call>`, [`{'x': True,}`]],
  ['<tool_call>[{"name": "a", "arguments": {"x": "cut', ['{"x": "cut']],
])('the arguments in %j stay as written', (text, expected) => {
  expect(callsIn(text).map((call) => call.arguments)).toEqual(expected);
});
