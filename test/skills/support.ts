import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { Agent, BaseAgent, Runner, type RunnerOptions } from 'toolhand';
import { scriptedModel, type ScriptedReply } from 'toolhand/testing';

const root = mkdtempSync(join(tmpdir(), 'toolhand skills é '));
afterAll(() => rmSync(root, { recursive: true }));

export const manifest = (name: string, body = `Do ${name} well.`, description = `Use for ${name}.`) =>
  `---\nname: ${name}\ndescription: ${description}\n---\n\n${body}\n`;

export function folderOf(files: Record<string, string | Uint8Array>): string {
  const folder = mkdtempSync(join(root, 'case-'));
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), content);
  }
  return folder;
}

export function setUp(toolsets: object[], script: ScriptedReply[], options: RunnerOptions = {}) {
  @Agent({ instructions: 'Be brief.', toolsets })
  class Desk extends BaseAgent {}
  const model = scriptedModel(script);
  return { Desk, model, runner: new Runner({ model, store: ':memory:', ...options }) };
}

/** What the model read for each of the calls in one reply. */
export async function outputsOf(toolsets: object[], calls: ScriptedReply): Promise<(string | undefined)[]> {
  const { Desk, runner } = setUp(toolsets, [calls, 'Done.']);
  return (await runner.run(Desk, 'Go')).calls.map(({ output }) => output);
}
