import { readFile, stat } from 'node:fs/promises';
import { basename } from 'node:path';
import { charsetOf, decodeText } from '../core/encoding';
import { ToolError } from '../core/errors';
import { isViewable } from '../core/items';
import type { Field } from '../core/metadata';
import { say } from '../core/prompts';
import { slice } from '../core/text';
import { nearest } from '../schema/nearest';
import { builtIn } from '../tool/built-in';
import { MAX_RESULT_CHARS } from '../tool/call';
import type { ToolContext } from '../tool/context';
import type { ToolDefinition } from '../tool/definition';
import { type Attachment, file, fitsInResult } from '../tool/media';
import { locateFile } from './files';
import { sayOfSkills } from './prompts';
import type { Skill } from './read';

/* The three tools through which a model uses skills. */

const SLICE_CHARS = MAX_RESULT_CHARS - 200;
const origin = 'the built-in tool for skills';
const textField = (name: string): Field => ({ name, type: { kind: 'string' } });

export function loadSkillTool(all: readonly Skill[], load: (skill: Skill, ctx: ToolContext) => string): ToolDefinition {
  // A skill's instructions are sent whole, however long.
  const behaviour = { idempotent: true, maxResultChars: Infinity };
  return builtIn<{ name: string }>(
    { name: 'loadSkill', description: sayOfSkills.loadSkill, origin, fields: [textField('name')], behaviour },
    ({ name }, ctx) => load(skillNamed(all, name), ctx),
  );
}

export function searchSkillsTool(search: (query: string, ctx: ToolContext) => Promise<Skill[]>): ToolDefinition {
  const fields = [textField('query')];
  return builtIn<{ query: string }>(
    { name: 'searchSkills', description: sayOfSkills.searchSkills, origin, fields, behaviour: { readOnly: true } },
    async ({ query }, ctx) => sayOfSkills.list(await search(query, ctx)) || sayOfSkills.noMatch,
  );
}

export function readSkillFileTool(all: readonly Skill[]): ToolDefinition {
  const fields: Field[] = [
    textField('skill'),
    textField('path'),
    { name: 'offset', type: { kind: 'integer', minimum: 0 }, optional: true, default: 0 },
  ];
  return builtIn<{ skill: string; path: string; offset?: number }>(
    { name: 'readSkillFile', description: sayOfSkills.readSkillFile, origin, fields, behaviour: { readOnly: true } },
    ({ skill, path, offset = 0 }) => readSkillFile(skillNamed(all, skill), path, offset),
  );
}

function skillNamed(all: readonly Skill[], name: string): Skill {
  const skill = all.find((one) => one.name === name.normalize());
  if (skill) return skill;
  const names = all.map((one) => one.name);
  throw new ToolError(sayOfSkills.unknownSkill(nearest(name, names)));
}

async function readSkillFile({ root, files }: Skill, path: string, offset: number): Promise<string | Attachment> {
  // A file's name may be stored with its accents decomposed, and a skill written on Windows may use backslashes.
  const wanted = path.replaceAll('\\', '/').normalize();
  const location = locateFile(root, files.find((one) => one.normalize() === wanted) ?? wanted);
  if (!location) throw new ToolError(sayOfSkills.unknownFile(nearest(path, files)));
  if (!fitsInResult((await stat(location)).size)) throw new ToolError(sayOfSkills.tooLarge);

  const bytes = await readFile(location);
  const attachment = file(bytes, basename(location));
  if (isViewable(attachment.mimeType)) return attachment;
  const charset = charsetOf(bytes);
  if (!charset) throw new ToolError(sayOfSkills.binary);
  const text = decodeText(bytes, charset.name);
  const part = slice(text, offset, SLICE_CHARS);
  const shown = part.length === text.length ? text : say.slice(part, offset + part.length, text.length);
  return charset.isGuess ? `${shown}\n${sayOfSkills.guessedCharset(charset.name)}` : shown;
}
