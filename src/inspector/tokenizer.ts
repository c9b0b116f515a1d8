import { countTokens } from 'gpt-tokenizer/encoding/o200k_base';

/* The build bundles this file with the one encoding that it uses, a tenth of the size of the whole package. */

export const ENCODING = 'o200k_base';

/** Text that looks like a special token counts as the text that it is. */
export function tokensIn(text: string): number {
  return countTokens(text, { disallowedSpecial: new Set() });
}
