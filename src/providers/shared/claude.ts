/** What differs between Claude's models, whoever hosts them. */
export interface Claude {
  /** Thinks within a budget of tokens. Such thinking must open a turn, and cannot go with a forced tool choice. */
  readonly budgetThinking: boolean;
  /** Its thinking is refused once the instructions, the tools or an earlier message have changed. */
  readonly bindsThinking: boolean;
  /** Can be given a tool at a place in the history. */
  readonly lateTools: boolean;
  /** The most that a request may ask for, thinking included. */
  readonly maxOutputTokens: number;
}

/** Both `claude-3-7-sonnet` and `claude-sonnet-4.5`, with any prefix or date. */
const NAME = /claude-(?:([a-z]+)-)?(\d)(?:[-.](\d)(?!\d))?/i;

/** A name with no version, such as the ARN of an inference profile, gets what every current model takes. */
export function claudeOf(modelId: string): Claude {
  const [, family, major, minor = '0'] = NAME.exec(modelId) ?? [];
  const version = Number(`${major}.${minor}`);
  return {
    budgetThinking: version < 4.6,
    bindsThinking: family !== 'haiku' && version >= (family === 'opus' || family === 'sonnet' ? 5.5 : 5.1),
    lateTools: version >= 4.5,
    maxOutputTokens: outputLimit(family, version),
  };
}

function outputLimit(family: string | undefined, version: number): number {
  if (version < 3.7) return version < 3.5 ? 4096 : 8192;
  if (Number.isNaN(version) || (family === 'opus' && version < 4.5)) return 32_000;
  return version < 4.6 ? 64_000 : 128_000;
}
