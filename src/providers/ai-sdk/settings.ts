import type { ModelSettings } from '../../model/model';
import type { Dialect } from './dialect';
import type { Container } from './reply';
import type { ByProvider } from './spec';
import { thinkingBudget } from './thinking';

const DROP_THINKING = { prefixMismatchBehavior: 'drop_block' };

/** The providers that have an option named `parallelToolCalls`. */
const TAKES_PARALLEL = /^(openai|azure|mistral|groq)$/;

export function isForced({ toolChoice = 'auto' }: ModelSettings): boolean {
  return toolChoice !== 'auto' && toolChoice !== 'none';
}

/** Claude takes no forced choice beside a thinking budget, and the newest models take none at all. */
export function refusesForcedChoice(settings: ModelSettings, dialect: Dialect): boolean {
  return isForced(settings) && (!!dialect.claude?.bindsThinking || thinkingBudget(settings, dialect) > 0);
}

/** What to tell the user about settings that would otherwise be ignored silently. */
export function ignoredSettings(settings: ModelSettings, dialect: Dialect): string[] {
  const { reasoningEffort, parallelToolCalls, extra = {} } = settings;
  const notes = Object.keys(extra)
    .filter((key) => typeof extra[key] !== 'object' || Array.isArray(extra[key]))
    .map((key) => `extra.${key} is ignored. Put it under the provider's name, as in extra: { anthropic: { … } }.`);
  if (reasoningEffort && !dialect.v4) {
    notes.push("reasoningEffort is ignored by a V3 provider. Update it, or set the provider's own option in extra.");
  }
  if (parallelToolCalls === false && !dialect.claude && !TAKES_PARALLEL.test(dialect.vendor)) {
    notes.push('parallelToolCalls is ignored by this provider.');
  }
  if (refusesForcedChoice(settings, dialect)) {
    notes.push("toolChoice is sent as 'auto', since Claude cannot be forced to call a tool while it thinks.");
  }
  return notes;
}

/** The provider's own options: toolhand's defaults, with `extra` over them. */
export function providerOptions(settings: ModelSettings, dialect: Dialect, container?: Container): ByProvider {
  const { parallelToolCalls, reasoningEffort } = settings;
  const options = { ...settings.extra } as ByProvider;
  const setDefaults = (name: string, defaults: object): void => {
    options[name] = { ...defaults, ...options[name] };
  };
  const own = optionsName(dialect, options);
  if (parallelToolCalls === false && dialect.claude) setDefaults('anthropic', { disableParallelToolUse: true });
  else if (parallelToolCalls !== undefined && TAKES_PARALLEL.test(dialect.vendor))
    setDefaults(own, { parallelToolCalls });
  // The Responses API stores by default, and the provider would then send earlier replies only by their ids.
  if (dialect.api === 'responses') setDefaults(own, { store: false });
  if (dialect.dropsStaleThinking === 'api') {
    // This replaces the `thinking` that the provider would derive from the effort. It is refused without a type.
    const display = reasoningEffort && dialect.v4 ? { display: 'summarized' } : {};
    const thinking = { type: 'adaptive', blockBinding: DROP_THINKING, ...(options.anthropic?.thinking ?? display) };
    options.anthropic = { ...options.anthropic, thinking };
  }
  return container ? inContainer(options, container) : options;
}

export function inContainer(options: ByProvider, { id }: Container): ByProvider {
  const container = { ...(options.anthropic?.container as object | undefined), id };
  return { ...options, anthropic: { ...options.anthropic, container } };
}

/** Azure's provider reads `azure` if that is there, and only otherwise `openai`. */
function optionsName({ vendor, api }: Dialect, given: ByProvider): string {
  if (vendor === 'azure') return given.azure ? vendor : 'openai';
  return api === 'responses' && vendor !== 'xai' ? 'openai' : vendor;
}
