import { execFile } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { defineTool, image, ToolError } from 'toolhand';
import { serve } from '../../mcp/support';
import { conformanceSuite } from './peers';

const PNG = Buffer.from('iVBORw0KGgo=', 'base64');

const saving = (name: string, ...files: string[]) =>
  defineTool({
    name,
    description: 'For the conformance suite.',
    async execute(_, { artifacts }) {
      for (const file of files) await artifacts.save(file, file.endsWith('.png') ? PNG : 'content');
      return 'This is a simple text response for testing.';
    },
  });

const tools = [
  saving('test_simple_text'),
  defineTool({ name: 'test_image_content', description: 'Draws.', execute: () => image(PNG) }),
  defineTool({
    name: 'test_tool_with_progress',
    description: 'Takes three steps.',
    async execute(_, ctx) {
      for (const progress of [0, 50, 100]) await sleep(50, ctx.progress({ progress, total: 100 }));
    },
  }),
  saving('test_audio_content', 'a.wav'),
  saving('test_embedded_resource', 'a.txt'),
  saving('test_multiple_content_types', 'a.png', 'a.json'),
  defineTool({
    name: 'test_error_handling',
    description: 'Always fails.',
    execute: () => Promise.reject(new ToolError('This tool intentionally returns an error for testing')),
  }),
];

// The other scenarios need resources, prompts, logging, sampling, sessions, or forms and schemas of their own.
it.each([
  'server-initialize',
  'ping',
  'tools-list',
  'tools-call-simple-text',
  'tools-call-image',
  'tools-call-audio',
  'tools-call-embedded-resource',
  'tools-call-mixed-content',
  'tools-call-error',
  'tools-call-with-progress',
  'dns-rebinding-protection',
])('passes the conformance scenario %s', async (scenario) => {
  const { url } = await serve({ tools });
  const args = [conformanceSuite(), 'server', '--url', url, '--scenario', scenario];
  const { stdout } = await promisify(execFile)(process.execPath, args).catch((failure) => failure);
  expect(stdout).toMatch(/Passed: ([1-9]\d*)\/\1, 0 failed/);
});
