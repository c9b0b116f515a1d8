const SECRET_NAME = /auth|key|token|secret|password|signature|credential|cookie|^sig$|^code$/i;

/** Replacing anything shorter wherever it occurs would damage ordinary words. */
const MIN_SECRET_CHARS = 8;

/** A part of a secret this long is removed from an error too, since servers and clients cut long texts. */
const MIN_FRAGMENT_CHARS = 12;

/** What people give as the key of a server that needs none. */
const PLACEHOLDER = /^(none|empty|ollama|dummy|.)?$/i;

const KEY_VARIABLE = /API_KEY$|AUTH_TOKEN$|^AWS_(SECRET|SESSION|BEARER)/;

/** The providers' keys that are in the environment. */
export function environmentKeys(): string[] {
  return Object.entries(process.env).flatMap(([name, value]) => (KEY_VARIABLE.test(name) && value ? value : []));
}

/** The credentials that a URL and its headers carry. */
export function secretsOf(url: URL, headers: Iterable<readonly [string, unknown]>): string[] {
  const named = [...url.searchParams, ...headers].filter(([name]) => SECRET_NAME.test(name));
  const values = named.flatMap(([, value]) =>
    typeof value === 'string' ? value.replace(/^(Bearer|Basic) /i, '') : [],
  );
  return [url.username, url.password, ...values];
}

/** A pasted key may hold a line break, and the error that refuses it then quotes it in pieces. */
const piecesOf = (secrets: Iterable<string>): string[] => [...secrets].flatMap((secret) => secret.split(/\s+/));

/** A secret as it is, and as a URL or JSON would spell it. */
const spellingsOf = (secret: string): string[] => [
  secret,
  encodeURIComponent(secret),
  JSON.stringify(secret).slice(1, -1),
];

/** Replaces each secret of eight characters or more, and anything shaped like an OpenAI key. */
export function redact(text: string, secrets: Iterable<string>): string {
  const long = piecesOf(secrets).filter(({ length }) => length >= MIN_SECRET_CHARS);
  for (const spelling of long.flatMap(spellingsOf)) text = text.replaceAll(spelling, 'REDACTED');
  return text.replace(/(?<![\w-])sk-(?=[\w*-]{0,60}[A-Z*])[\w*-]{20,}/g, 'REDACTED');
}

/** Like `redact`, but also removes short secrets, parts of long ones and base64. This may remove an innocent word, so it is only for errors. */
export function redactError(text: string, secrets: readonly string[]): string {
  const pieces = piecesOf(secrets).filter((piece) => !PLACEHOLDER.test(piece));
  text = redact(text, pieces);
  for (const short of pieces.filter(({ length }) => length < MIN_SECRET_CHARS).flatMap(spellingsOf)) {
    const escaped = short.replace(/[^\w-]/g, '\\$&');
    text = text.replace(new RegExp(`(?<![a-z\\d])${escaped}(?![a-z\\d])`, 'gi'), 'REDACTED');
  }
  const spellings = pieces.flatMap((piece) => [...spellingsOf(piece), Buffer.from(piece).toString('base64')]);
  return withoutFragments(text, spellings);
}

function withoutFragments(text: string, secrets: readonly string[]): string {
  const fragmentAt = (whole: string, start: number): string => whole.slice(start, start + MIN_FRAGMENT_CHARS);
  const fragments = new Set<string>();
  for (const secret of secrets) {
    for (let start = 0; start + MIN_FRAGMENT_CHARS <= secret.length; start++) fragments.add(fragmentAt(secret, start));
  }
  let clean = '';
  let copied = 0;
  for (let start = 0; start < text.length; start++) {
    if (!fragments.has(fragmentAt(text, start))) continue;
    if (start >= copied) clean += `${text.slice(copied, start)}REDACTED`;
    copied = start + MIN_FRAGMENT_CHARS;
  }
  return clean + text.slice(copied);
}

/**
 * For a server's error when toolhand cannot read the key, as on Bedrock. Removes every word that could be a key.
 * @param harmless Text whose words are known to be no key, such as the request's body.
 */
export function redactUnknownKey(text: string, harmless: string): string {
  const isProse = /^(.{1,5}|[A-Za-z][a-z_/-]{1,14}|[a-z]+([A-Z][a-z]{2,})+|\d{1,7}|[A-Za-z]+(Exception|Error))$/;
  return text
    .replace(/(?<=Bearer |x-amz-security-token:)[^\s"']+/gi, 'REDACTED')
    .replace(/(arn:aws|bedrock:)\S+|[^\s"'`,.:;()[\]{}<>\\]+/g, (word, awsName) =>
      awsName || isProse.test(word) || harmless.includes(word) ? word : 'REDACTED',
    );
}
