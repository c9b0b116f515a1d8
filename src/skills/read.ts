import { existsSync, readdirSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { parse } from 'yaml';
import { charsetOf, decodeText } from '../core/encoding';
import { ConfigError, messageOf } from '../core/errors';
import { memo } from '../core/memo';
import { nearest } from '../schema/nearest';
import { isRecord } from '../schema/parse';
import { isHidden, listFiles } from './files';
import type { Skills } from './skills';

/* Finds skills on disk, and checks them against the Agent Skills specification: https://agentskills.io/specification */

const MANIFEST = 'SKILL.md';
const MAX_DEPTH = 4;
const MAX_MANIFEST_BYTES = 100_000;
const MAX_LENGTHS = { name: 64, description: 1024, compatibility: 500 };
const NAME = /^[\p{L}\p{N}]+(?:-[\p{L}\p{N}]+)*$/u;
const FRONT_MATTER = /^\s*---[ \t]*(\n[^]*?)\n---[ \t]*(?:\n|$)/;

export interface Skill {
  readonly name: string;
  readonly description: string;
  /** The path of its `SKILL.md`, for errors. */
  readonly manifest: string;
  /** Its folder, with links resolved. */
  readonly root: string;
  /** The Markdown after the front matter. */
  readonly body: string;
  /** Its other files, as paths from its folder. */
  readonly files: readonly string[];
  /** The tools that its `allowed-tools` field names. */
  readonly allowedTools: readonly string[];
  readonly toolsets: readonly object[];
}

/** Reads every skill under a folder. One error lists all that are malformed. */
export const readSkills = memo(({ folder, toolsets }: Skills): Skill[] => {
  if (!statSync(folder, { throwIfNoEntry: false })?.isDirectory()) {
    throw new ConfigError(`There is no folder ${folder} to read skills from. Check the path, and that it is deployed.`);
  }
  const problems: string[] = [];
  const found = manifestsUnder(folder).flatMap((manifest) => {
    try {
      return readSkill(manifest);
    } catch (error) {
      problems.push(`${manifest} is not a valid skill. ${messageOf(error)}`);
      return [];
    }
  });
  if (problems.length) throw new ConfigError(problems.join('\n'));
  if (!found.length) throw new ConfigError(`${folder} has no skills. A skill is a folder that holds a ${MANIFEST}.`);

  const names = found.map(({ name }) => name);
  const byName = new Map(Object.entries(toolsets));
  const unknown = [...byName.keys()].find((name) => !names.includes(name));
  if (unknown !== undefined) {
    const near = nearest(unknown, names).join(', ') || 'none';
    throw new ConfigError(`toolsets names the skill ${unknown}, which is not in ${folder}. The nearest are: ${near}.`);
  }
  return found.map((skill) => ({ ...skill, toolsets: byName.get(skill.name) ?? [] }));
});

/** Sorted, so that every replica sends the same text and shares the provider's cache. */
function manifestsUnder(folder: string, depth = 0): string[] {
  const names = readdirSync(folder).sort();
  const manifest = names.find((name) => name === MANIFEST || name === MANIFEST.toLowerCase());
  if (manifest) return [join(folder, manifest)];
  if (depth === MAX_DEPTH) return [];
  return names
    .filter((name) => !isHidden(name))
    .map((name) => join(folder, name))
    .filter((path) => existsSync(path) && statSync(path).isDirectory())
    .flatMap((path) => manifestsUnder(path, depth + 1));
}

function readSkill(manifest: string): Omit<Skill, 'toolsets'> {
  const folder = dirname(manifest);
  const root = realpathSync(folder);
  if (dirname(realpathSync(manifest)) !== root) throw new Error('It is a link to a file in another folder.');
  if (statSync(manifest).size > MAX_MANIFEST_BYTES) {
    throw new Error('It is over the limit of 100 KB. Move the details into other files, and refer to them.');
  }
  const bytes = readFileSync(manifest);
  const charset = charsetOf(bytes);
  if (!charset || charset.isGuess) throw new Error('Its encoding is not known for certain. Save it as UTF-8.');
  const text = decodeText(bytes, charset.name).replace(/\r\n?/g, '\n');
  const frontMatter = FRONT_MATTER.exec(text);
  if (!frontMatter) throw new Error('It must start with a name and a description in YAML, between two lines of ---.');
  const fields = parseFields(frontMatter[1]!);

  const name = textField(fields, 'name');
  if (!NAME.test(name) || name !== name.toLowerCase()) {
    throw new Error(`Its name "${name}" must be lowercase letters and digits, with single hyphens between them.`);
  }
  if (name !== basename(folder).normalize()) {
    throw new Error(`Its name "${name}" must be the same as its folder's, "${basename(folder)}".`);
  }
  if (fields.compatibility) textField(fields, 'compatibility');
  return {
    name,
    description: textField(fields, 'description').replace(/\s+/g, ' '),
    manifest,
    root,
    body: text.slice(frontMatter[0].length).trim(),
    files: listFiles(root).filter((path) => path !== basename(manifest)),
    allowedTools: toolNamesIn(fields['allowed-tools']),
  };
}

function parseFields(yaml: string): Record<string, unknown> {
  let fields: unknown;
  try {
    // The failsafe schema keeps every value as text, so that `name: 404` is not a number.
    fields = parse(yaml, { schema: 'failsafe', logLevel: 'error' });
  } catch (cause) {
    const [where] = messageOf(cause).split(':\n');
    throw new Error(`Its front matter is not YAML: ${where}. Put quotes around a value that has ": " in it.`, {
      cause,
    });
  }
  return isRecord(fields) ? fields : {};
}

function textField(fields: Record<string, unknown>, field: keyof typeof MAX_LENGTHS): string {
  const value = fields[field];
  if (typeof value !== 'string' || !value.trim()) throw new Error(`Its front matter needs a ${field}, as text.`);
  const text = value.trim().normalize();
  const { length } = [...text];
  if (length <= MAX_LENGTHS[field]) return text;
  throw new Error(`Its ${field} has ${length} characters, and the limit is ${MAX_LENGTHS[field]}.`);
}

/** The specification separates names with spaces, as in `Bash(git:*) Read`. Commas and YAML lists are common too. */
function toolNamesIn(field: unknown = ''): string[] {
  const withoutPatterns = String(field).replace(/\([^)]*\)/g, ' ');
  return [...new Set(withoutPatterns.match(/[^\s,]+/g))];
}
