import { ConfigError, ModelError } from '../../core/errors';
import type { AiSdkModel, HostedTool, Model, ModelReply, ModelRequest, Spent } from '../../model/model';
import { withRetries } from '../../model/retry';
import type { AiSdkOptions } from '../choose';
import { respondWithoutFormat } from '../shared/answer-tool';
import { MediaView } from '../shared/media';
import { type Dialect, dialectOf } from './dialect';
import { failureOf, judge } from './failure';
import { replyParts } from './history';
import { ReplyReader } from './reply';
import { callOptions, ignoredSettings } from './request';
import type { CallOptions, Ending, LanguageModel } from './spec';

const COMPLETE = /^(stop|tool-calls|length|content-filter)$/;

/** The provider stopped a long turn of its own tools, and goes on when it gets the reply back. */
const PAUSED = /^(pause_turn|compaction)$/;
const MAX_PAUSES = 10;

/** The model wrote something that the provider could not make a call or an answer of. */
const MALFORMED = /^(malformed_|schema_enforcement_failed$|unexpected_tool_call$)/i;
const MAX_MALFORMED = 2;

/** Some warnings quote the request, so there is no end to their number. */
const MAX_WARNINGS = 20;

/** A `Model` made of a language model of the AI SDK. */
export class Adapter implements Model {
  readonly name: string;
  // Private at run time too, so that logging a model shows none of its provider's settings.
  readonly #model: LanguageModel;
  #dialect: Dialect | undefined;
  private readonly warned = new Set<string>();
  private view: MediaView | undefined;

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

  /** Made on first use, since a provider may take its host from the environment. */
  private get dialect(): Dialect {
    return (this.#dialect ??= dialectOf(this.#model, this.options));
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
    const { toolChoice = 'auto' } = request.settings;
    // Providers may offer the format as a tool, whose call would pass for the one that is required.
    if (request.output && toolChoice !== 'auto' && toolChoice !== 'none')
      return await respondWithoutFormat(request, (plain) => this.respond(plain));
    for (const note of ignoredSettings(request.settings, this.dialect)) this.warn(note);
    const { dialect } = this;
    const view =
      MediaView.isNeeded(request.items) && (this.view ??= new MediaView(dialect.sees, dialect.mediaInResults));
    const items = view ? await view.show(request) : request.items;
    // A request is reported as soon as the next begins, since after an abort the runner does not wait for this method.
    let latest: ReplyReader | undefined;
    const report = (): void => {
      const spent = latest && this.spentBy(latest);
      if (spent?.usage?.inputTokens) request.onSpent?.(spent);
    };
    const nameOf = (wire: string): string =>
      request.tools.find(({ name }) => dialect.toolName(name) === wire)?.name ?? wire;
    const begin = (): ReplyReader => (report(), (latest = new ReplyReader(request, nameOf)));
    try {
      return await this.complete(request, callOptions({ ...request, items }, dialect), begin);
    } catch (error) {
      report();
      request.signal.throwIfAborted();
      throw await failureOf(error, this.#model, dialect);
    }
  }

  /** Makes as many requests as one reply takes. */
  private async complete(request: ModelRequest, first: CallOptions, begin: () => ReplyReader): Promise<ModelReply> {
    const kept: ReplyReader[] = [];
    let options = first;
    for (let malformed = 0; ;) {
      const reader = await this.send(request, options, begin);
      const { calls, ending } = reader;
      const reason = ending!.finishReason.raw ?? '';
      if (MALFORMED.test(reason) && !calls.length) {
        if (!reader.shown && malformed++ < MAX_MALFORMED) continue;
        throw new ModelError(`the model's reply was malformed (${reason}).`);
      }
      kept.push(reader);
      if (!PAUSED.test(reason) || calls.length) return this.replyOf(kept);
      if (kept.length > MAX_PAUSES) throw new ModelError(`the reply was not complete after ${MAX_PAUSES} pauses.`);
      const content = replyParts(reader.echo, reader.text, []);
      options = { ...options, prompt: [...options.prompt, { role: 'assistant', content }] };
    }
  }

  /** One request, with its retries. Resolves only if the response came whole. */
  private send(request: ModelRequest, options: CallOptions, begin: () => ReplyReader): Promise<ReplyReader> {
    const { strictEndings } = this.dialect;
    let reader: ReplyReader;
    const attempt = async (): Promise<ReplyReader> => {
      reader = begin();
      if (request.onText) await reader.stream((await this.#model.doStream(options)).stream, request.signal);
      else reader.whole(await this.#model.doGenerate(options));
      for (const { type, feature, details, message } of reader.warnings) {
        this.warn(message ?? details ?? `${feature}: ${type}`);
      }
      const { unified = '', raw } = reader.ending?.finishReason ?? {};
      const unexplained = unified === 'other' && !request.onText && !strictEndings;
      if (COMPLETE.test(unified) || (raw && unified !== 'interrupted') || unexplained) return reader;
      throw Object.assign(new ModelError('the reply ended before it was complete.'), { isRetryable: true });
    };
    return withRetries(
      attempt,
      (error) => (reader.shown ? { retryable: false } : judge(error)),
      request.signal,
      this.options.maxRetries,
    );
  }

  private replyOf(readers: readonly ReplyReader[]): ModelReply {
    const { calls, ending, identity } = readers.at(-1)!;
    const echo = readers.flatMap((reader) => reader.echo);
    const hostedCalls = readers.flatMap((reader) => reader.hostedCalls);
    const citations = readers.flatMap((reader) => reader.citations);
    const needed = echo.some((part) => part.providerOptions ?? (part.type !== 'call' && part.length === undefined));
    return {
      text: readers.map((reader) => reader.text).join(''),
      calls,
      ...finishOf(ending!, this.dialect),
      ...this.spentBy(readers.at(-1)!),
      id: identity.id,
      ...(needed && { echo: { source: this.dialect.source, data: echo } }),
      ...(hostedCalls.length > 0 && { hostedCalls }),
      ...(citations.length > 0 && { citations }),
    };
  }

  private spentBy({ ending, begun, identity }: ReplyReader): Spent {
    const counted = ending?.usage?.inputTokens?.total === undefined ? (begun ?? ending?.usage) : ending.usage;
    const { inputTokens: input, outputTokens: output, raw } = counted ?? {};
    const usage = {
      inputTokens: input?.total,
      outputTokens: output?.total,
      cachedTokens: input?.cacheRead,
      cacheWriteTokens: input?.cacheWrite,
      hourWriteTokens:
        raw?.cache_creation?.ephemeral_1h_input_tokens ?? (this.options.cache === '1h' ? input?.cacheWrite : undefined),
      reasoningTokens: output?.reasoning,
    };
    return { usage, model: identity.modelId || this.name, provider: this.provider };
  }

  private warn(message: string): void {
    // History from another provider has no signatures, and Google's provider does the right thing about it.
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
