import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { defineTool, ToolError } from 'toolhand';
import { serve } from '../../mcp/support';
import { conformanceSuite } from './peers';

const saving = (name: string, ...files: string[]) =>
  defineTool({
    name,
    description: 'For the conformance suite.',
    async execute(_, { artifacts }) {
      for (const file of files) await artifacts.save(file, 'content');
      return 'This is a simple text response for testing.';
    },
  });

const tools = [
  saving('test_simple_text'),
  saving('test_image_content', 'a.png'),
  saving('test_audio_content', 'a.wav'),
  saving('test_embedded_resource', 'a.txt'),
  saving('test_multiple_content_types', 'a.png', 'a.json'),
  defineTool({
    name: 'test_error_handling',
    description: 'Always fails.',
    execute: () => Promise.reject(new ToolError('This tool intentionally returns an error for testing')),
  }),
];

// The other scenarios need resources, prompts, logging, progress, sampling, sessions, or forms and schemas of their own.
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
  'dns-rebinding-protection',
])('passes the conformance scenario %s', async (scenario) => {
  const { url } = await serve({ tools });
  const args = [conformanceSuite(), 'server', '--url', url, '--scenario', scenario];
  const { stdout } = await promisify(execFile)(process.execPath, args).catch((failure) => failure);
  expect(stdout).toMatch(/Passed: ([1-9]\d*)\/\1, 0 failed/);
});
