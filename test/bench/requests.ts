/* What users pay the provider for: the tokens of tool definitions, and how much of a request a cache can reuse. */
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { measure, stage } from './stage';
import { table } from './table';
import { PEERS } from './workloads';

function sharedPrefix(a: string, b: string) {
  let length = 0;
  while (length < a.length && a[length] === b[length]) length++;
  return length;
}

export function requestsTable() {
  const { countTokens } = createRequire(join(stage, 'package.json'))('gpt-tokenizer/encoding/o200k_base');
  const rows = (['toolhand', 'agents', 'ai', 'langchain'] as const).flatMap((name) =>
    ['chat', 'responses'].map((api) => {
      const { requests } = measure<{ requests: string[] }>('sample', name, `shop-${api}`, ':memory:');
      const tools = JSON.stringify(JSON.parse(requests[0]!).tools);
      const shares = requests
        .slice(1)
        .map((next, turn) => sharedPrefix(requests[turn]!, next) / requests[turn]!.length);
      const share = (100 * shares.reduce((sum, one) => sum + one)) / shares.length;
      const strict = tools.split('"strict":true').length - 1;
      return [
        name === 'toolhand' ? name : PEERS[name],
        api,
        `${countTokens(tools)}`,
        `${strict}`,
        `${share.toFixed(1)}%`,
      ];
    }),
  );
  return table(['Framework', 'API', 'Tokens of ten tools', 'Of which strict', 'Prefix of the next request'], rows);
}
