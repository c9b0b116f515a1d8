const SECRET_NAME = /auth|key|token|secret|password|signature|credential|cookie|^sig$|^code$/i;

/** Anything shorter is a stand-in such as `ollama`, and removing it would mangle ordinary words. */
const MIN_SECRET_CHARS = 8;

/** The credentials that a URL and its headers carry. */
export function secretsOf(url: URL, headers: Iterable<readonly [string, unknown]>): string[] {
  const named = [...url.searchParams, ...headers].filter(([name]) => SECRET_NAME.test(name));
  const values = named.flatMap(([, value]) =>
    typeof value === 'string' ? value.replace(/^(Bearer|Basic) /i, '') : [],
  );
  return [url.username, url.password, ...values];
}

/** Replaces each secret, as it is or as a URL or JSON would spell it, and anything shaped like an OpenAI key. */
export function redact(text: string, secrets: Iterable<string>): string {
  for (const secret of secrets) {
    // A pasted key may hold a line break, and then the error that refuses it quotes it in pieces.
    for (const piece of secret.split(/\s+/)) {
      if (piece.length < MIN_SECRET_CHARS) continue;
      for (const spelling of [piece, encodeURIComponent(piece), JSON.stringify(piece).slice(1, -1)]) {
        text = text.replaceAll(spelling, 'REDACTED');
      }
    }
  }
  return text.replace(/(?<![\w-])sk-(?=[\w*-]{0,60}[A-Z*])[\w*-]{20,}/g, 'REDACTED');
}
