import { ConfigError, ModelError } from '../../core/errors';
import { type IdleLimits, idleLimits, withIdleTimeout } from '../../model/idle';
import type { AiSdkModel, HostedTool, Model, ModelReply, ModelRequest, Spent } from '../../model/model';
import { withRetries } from '../../model/retry';
import { respondWithoutFormat } from '../shared/answer-tool';
import { isLocal } from '../shared/capabilities';
import { MediaView } from '../shared/media';
import { withValidNames } from '../shared/property-names';
import { withThinkTags } from '../shared/think-tags';
import { reportSpent } from '../shared/report-spent';
import { WatchedListener } from '../shared/watched-listener';
import { type Dialect, dialectOf } from './dialect';
import { failureOf, classify } from './failure';
import { replyParts } from './history';
import type { AiSdkOptions } from './options';
import { type EchoPart, ReplyReader } from './reply';
import { RequestWriter, type WrittenRequest } from './request';
import { ignoredSettings, inContainer } from './settings';
import type { CallOptions, Ending, LanguageModel } from './spec';
import { usageOf } from './spent';

const COMPLETE = /^(stop|tool-calls|length|content-filter)$/;

/** The provider stopped a long turn of its own tools, and goes on when it gets the reply back. */
const PAUSED = /^(pause_turn|compaction)$/;
const MAX_PAUSES = 10;

/** The provider could not parse what the model wrote as a call or an answer. */
const MALFORMED = /^(malformed_|schema_enforcement_failed$|unexpected_tool_call$)/i;
const MAX_MALFORMED = 2;

/** Some warnings quote the request, so their number needs a limit. */
const MAX_WARNINGS = 20;

/** What is built for a model on first use, since a provider may take its host from the environment. */
interface Route {
  readonly dialect: Dialect;
  readonly writer: RequestWriter;
  readonly media: MediaView;
}

/** The requests that one reply takes: retries, and those that continue it after a pause. */
interface Attempts {
  readonly request: ModelRequest;
  readonly listener: WatchedListener;
  /** Gives the reader for the next request, and reports what the one before it cost. */
  next(): ReplyReader;
}

/** A `Model` made of a language model of the AI SDK. */
export class Adapter implements Model {
  readonly name: string;
  readonly timesOut = true;
  // Private at run time too, so that logging a model shows none of its provider's settings.
  readonly #model: LanguageModel;
  #route: Route | undefined;
  private readonly warned = new Set<string>();

  constructor(
    model: AiSdkModel,
    private readonly options: AiSdkOptions,
  ) {
    this.#model = model as LanguageModel;
    this.name = model.modelId;
  }

  get provider(): string {
    return this.dialect.provider;
  }

  get baseURL(): string | undefined {
    const url = this.dialect.baseURL;
    return url && url.origin + url.pathname;
  }

  private get route(): Route {
    if (this.#route) return this.#route;
    const dialect = dialectOf(this.#model, this.options);
    return (this.#route = { dialect, writer: new RequestWriter(dialect), media: new MediaView(dialect) });
  }

  private get dialect(): Dialect {
    return this.route.dialect;
  }

  verify(hostedTools: readonly HostedTool[]): void {
    const foreign = hostedTools.find(({ hosted }) => hosted.type !== 'provider' || typeof hosted.id !== 'string');
    if (!foreign) return;
    throw new ConfigError(
      `${this.name} cannot run the hosted tool ${foreign.hosted.type}. Give one of its provider's, as in { hosted: { type: 'provider', id: 'anthropic.web_search_20250305' } }.`,
    );
  }

  async respond(request: ModelRequest): Promise<ModelReply> {
    request.signal.throwIfAborted();
    const { dialect, writer } = this.route;
    if (request.output && !writer.takesFormat(request))
      return await respondWithoutFormat(request, (plain) => this.respond(plain));
    for (const note of ignoredSettings(request.settings, dialect)) this.warn(note);
    const ask = (asked: ModelRequest): Promise<ModelReply> => withThinkTags(asked, (sent) => this.ask(sent));
    return await (dialect.anyPropertyName ? ask(request) : withValidNames(request, ask));
  }

  private async ask(request: ModelRequest): Promise<ModelReply> {
    const { dialect, writer, media } = this.route;
    const shown = MediaView.isNeeded(request.items) ? await media.show(request) : request;
    const listener = new WatchedListener(request);
    const nameOf = (wire: string): string =>
      request.tools.find(({ name }) => dialect.toolName(name) === wire)?.name ?? wire;
    // A request's usage is reported before the next one begins, since after an abort the runner stops waiting for this method.
    let latest: ReplyReader | undefined;
    const report = (): void => {
      if (latest) reportSpent(request, this.spentBy(latest));
    };
    const next = (): ReplyReader => {
      report();
      return (latest = new ReplyReader(listener, nameOf));
    };
    try {
      return await this.complete(writer.write(shown), { request, listener, next });
    } catch (error) {
      report();
      request.signal.throwIfAborted();
      throw await failureOf(error, this.#model, dialect);
    }
  }

  /** Makes as many requests as one reply takes. */
  private async complete({ options, prefix }: WrittenRequest, attempts: Attempts): Promise<ModelReply> {
    const { request, listener } = attempts;
    const kept: ReplyReader[] = [];
    for (let malformed = 0; ;) {
      const reader = await withRetries(
        () => this.send(request, options, attempts.next()),
        (error) => (listener.hasStreamed ? { retryable: false } : classify(error)),
        request.signal,
        this.options.maxRetries,
      );
      const { calls, ending, container } = reader;
      const reason = ending!.finishReason.raw ?? '';
      if (MALFORMED.test(reason) && !calls.length) {
        if (!listener.hasStreamed && malformed++ < MAX_MALFORMED) continue;
        throw new ModelError(`the model's reply was malformed (${reason}).`);
      }
      kept.push(reader);
      if (!PAUSED.test(reason) || calls.length) return this.replyOf(kept, prefix);
      if (kept.length > MAX_PAUSES) throw new ModelError(`the reply was not complete after ${MAX_PAUSES} pauses.`);
      const { prompt, providerOptions = {} } = options;
      options = {
        ...options,
        prompt: [...prompt, { role: 'assistant', content: replyParts(reader.echo, reader.text) }],
        providerOptions: container ? inContainer(providerOptions, container) : providerOptions,
      };
    }
  }

  /** Makes one request. Resolves only if the response came whole. */
  private async send(request: ModelRequest, options: CallOptions, reader: ReplyReader): Promise<ReplyReader> {
    const { api, strictEndings } = this.dialect;
    await withIdleTimeout(this.idleLimits(request), request.signal, async (abortSignal, onActivity) => {
      if (!request.onText) return reader.whole(await this.#model.doGenerate({ ...options, abortSignal }));
      // Raw chunks show that a thinking model is still there, and which calls a Chat Completions server repeats.
      const includeRawChunks = api !== 'gateway' && api !== 'other';
      const { stream } = await this.#model.doStream({ ...options, abortSignal, includeRawChunks });
      onActivity();
      await reader.stream(stream, abortSignal, onActivity);
    });
    for (const { type, feature, details, message } of reader.warnings) {
      this.warn(message ?? details ?? `${feature}: ${type}`);
    }
    const { unified = '', raw } = reader.ending?.finishReason ?? {};
    const unexplained = unified === 'other' && !request.onText && !strictEndings;
    if (COMPLETE.test(unified) || (raw && unified !== 'interrupted') || unexplained) return reader;
    throw Object.assign(new ModelError('the reply ended before it was complete.'), { isRetryable: true });
  }

  private idleLimits(request: ModelRequest): IdleLimits {
    const { baseURL } = this.dialect;
    return idleLimits(this.name, request, this.options.idleTimeoutMs, baseURL !== undefined && isLocal(baseURL));
  }

  private replyOf(readers: readonly ReplyReader[], prefix: string | undefined): ModelReply {
    const last = readers.at(-1)!;
    const container = readers.findLast((reader) => reader.container)?.container;
    const echo: EchoPart[] = readers.flatMap((reader) => reader.echo);
    const hostedCalls = readers.flatMap((reader) => reader.hostedCalls);
    const citations = readers.flatMap((reader) => reader.citations);
    const files = readers.flatMap((reader) => reader.files);
    const needed = echo.some((part) => part.providerOptions ?? (part.type !== 'call' && part.length === undefined));
    if (container ?? prefix) echo.push({ type: 'context', container, prefix });
    return {
      text: readers.map((reader) => reader.text).join(''),
      calls: last.calls,
      ...finishOf(last.ending!, this.dialect),
      ...this.spentBy(last),
      id: last.identity.id,
      ...(needed && { echo: { source: this.dialect.source, data: echo } }),
      ...(hostedCalls.length > 0 && { hostedCalls }),
      ...(citations.length > 0 && { citations }),
      ...(files.length > 0 && { files }),
    };
  }

  private spentBy(reader: ReplyReader): Spent {
    const usage = usageOf(reader, this.name, this.options.cache === '1h');
    return { usage, model: reader.identity.modelId || this.name, provider: this.provider };
  }

  private warn(message: string): void {
    // History from another provider has no signatures, which Google's provider handles by itself.
    if (this.warned.has(message) || this.warned.size >= MAX_WARNINGS || message.includes('skip_thought_signature'))
      return;
    this.warned.add(message);
    process.emitWarning(`${this.name}: ${message}`, 'ToolhandWarning');
  }
}

function finishOf(
  { finishReason, providerMetadata }: Ending,
  dialect: Dialect,
): Pick<ModelReply, 'finish' | 'refusal'> {
  const { unified, raw = '' } = finishReason;
  if (raw === 'refusal') {
    const details = providerMetadata?.anthropic?.stopDetails as { explanation?: string } | undefined;
    return { finish: 'stop', refusal: details?.explanation || 'The model gave no reason.' };
  }
  if (unified === 'length' || raw === 'model_context_window_exceeded') return { finish: 'length' };
  if (unified === 'error') throw new ModelError(`the reply ended with an error (${raw}).`);
  const unknown = unified === 'other' && dialect.strictEndings && raw !== 'UNEXPECTED_TOOL_CALL';
  return { finish: unified === 'content-filter' || unknown ? 'filter' : 'stop' };
}
