/** What a model reads about MCP, on either side. */
export const sayOfMcp = {
  advice: (text: string, prefix: string) =>
    `An MCP server gives this advice on using its own tools${prefix && `, whose names here start with ${prefix}`}:\n${text}`,
  lateAnswer: 'That answer was not taken: its question has expired or was answered already. Call the tool again.',
  refused: (status: number) =>
    `This call did not run: its server refused it (HTTP ${status}). Repeating it will not help.`,
  rateLimited: 'This call did not run: its server has had too many requests (HTTP 429). It can be tried again later.',
  serverFailed: (reference: string) => `The server failed with an internal error (reference ${reference}).`,
  unreachable: 'This call did not run: its server cannot be reached.',
};
