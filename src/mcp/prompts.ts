/** What a model reads about MCP, as the user of a server's tools or as the client of ours. */
export const sayOfMcp = {
  advice: (text: string, prefix: string) =>
    `An MCP server gives this advice on using its own tools${prefix && `, whose names here start with ${prefix}`}:\n${text}`,
  lateAnswer: 'That answer was not taken: its question has expired or was answered already. Call the tool again.',
  refused: (status: number) =>
    `This call did not run: its server refused it (HTTP ${status}). Repeating it will not help.`,
  rateLimited: 'This call did not run: its server has had too many requests (HTTP 429). It can be tried again later.',
  serverFailed: (reference: string) => `The server failed with an internal error (reference ${reference}).`,
  unreachable: 'This call did not run: its server cannot be reached.',
  notConnected: 'This call did not run: this user has no access to its server.',
  unavailable: (host: string) => `The tools of ${host} cannot be reached now. If the user needs them, say so.`,

  signIn: (host: string) =>
    `Ask the user to sign in to ${host}. Its tools become available once they have. Call this when a task needs them.`,
  signedIn: 'The user has signed in. Nothing else was done, so now call the tool that you need.',
  signInDenied: 'The user did not grant access.',
};
