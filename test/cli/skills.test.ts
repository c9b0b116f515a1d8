import { project, run } from './command';

it('toolhand check finds a malformed skill, and one that names a missing tool', async () => {
  const folder = project({
    'broken/tone/SKILL.md': '---\nname: tone\n---\n',
    'skills/refunds/SKILL.md':
      '---\nname: refunds\ndescription: Refunds.\nallowed-tools: refund Bash(git add:*)\n---\n',
    'src/agents.ts': [
      "import { Agent, BaseAgent, skills, Tool, Toolset } from 'toolhand';",
      '@Toolset() class Refunds { /** Refund. */ @Tool() refund(): void {} }',
      "@Agent({ toolsets: [skills('broken')] }) export class Writer extends BaseAgent {}",
      "@Agent({ toolsets: [skills('skills', { toolsets: { refunds: [Refunds] } })] })",
      'export class Desk extends BaseAgent {}',
    ].join('\n'),
  });
  const { code, stdout } = await run(folder, ['check']);
  expect({ code, lines: stdout.trimEnd().split('\n') }).toEqual({
    code: 1,
    lines: [
      /^skills\/refunds\/SKILL.md: error: The skill refunds names Bash in allowed-tools, which Desk does not have/,
      /^src\/agents.ts:3: error: .*tone\/SKILL.md is not a valid skill.*needs a description/,
      /^2 errors/,
    ].map((pattern) => expect.stringMatching(pattern)),
  });
});
