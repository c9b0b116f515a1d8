/** Thrown to refuse a request. No other error's message reaches a browser. */
export class HttpError extends Error {
  constructor(
    readonly status: number,
    message: string,
    readonly headers: Readonly<Record<string, string>> = {},
  ) {
    super(message);
  }
}

/** Thrown to answer with the `Response` that the app's `prepare` gave. */
export class RefusedByApp extends Error {
  constructor(readonly response: Response) {
    super(`prepare refused the request with the status ${response.status}.`);
  }
}

export function chatChanged(): HttpError {
  return new HttpError(409, 'This chat has changed meanwhile. Load it again.');
}

export function blocked(): HttpError {
  return new HttpError(422, 'A guardrail blocked this message.');
}
