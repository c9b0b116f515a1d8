import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { ConfigError } from '../core/errors';
import { checkOptions } from '../core/options';

const SKILLS: unique symbol = Symbol.for('toolhand.skills');

/** A folder of skills, to list among an agent's `toolsets`. */
export interface Skills<Toolset extends object = object> {
  readonly [SKILLS]: true;
  /** An absolute path. */
  readonly folder: string;
  readonly toolsets: Readonly<Record<string, readonly Toolset[]>>;
}

/**
 * The skills under a folder, in the Agent Skills format: each is a folder with a `SKILL.md`. They are read once, when
 * an agent first needs them.
 * @param folder A relative path starts from the working directory.
 * @param options `toolsets` gives, by a skill's name, the toolsets that the model gets when it loads that skill.
 */
export function skills<const Toolsets extends Skills['toolsets'] = Record<string, never[]>>(
  folder: string | URL,
  options: { readonly toolsets?: Toolsets } = {},
): Skills<NoInfer<Toolsets[keyof Toolsets][number]>> {
  checkOptions('skills', options, ['toolsets']);
  if (!folder) throw new ConfigError("skills needs the path of a folder, as in skills('./skills').");
  const { toolsets = {} } = options;
  for (const [name, list] of Object.entries(toolsets)) {
    if (Array.isArray(list) && list.every(Boolean)) continue;
    throw new ConfigError(
      `The toolsets of the skill ${name} must be a list of classes. If one is undefined, look for a circular import.`,
    );
  }
  const isUrl = String(folder).startsWith('file:');
  return { [SKILLS]: true, folder: resolve(isUrl ? fileURLToPath(String(folder)) : String(folder)), toolsets };
}

export function isSkills(value: object): value is Skills {
  return SKILLS in value;
}

/** The toolsets that load with any of these skills, each once. */
export function toolsetsOfSkills(folders: readonly Skills[]): object[] {
  return [...new Set(folders.flatMap(({ toolsets }) => Object.values(toolsets).flat()))];
}
