#!/usr/bin/env node
import { Command, CommanderError, InvalidArgumentError } from 'commander';
import { ToolhandError } from '../core/errors';
import { holdUpgrades } from '../store/upgrades';
import { exit, onUncaught, printError } from './terminal';

const FILE = 'a TypeScript or built file that exports agents, toolsets or tools';
const USAGE_ERROR = 2;

const program = new Command('toolhand')
  .description('Build, check and try the agents and tools of a toolhand app.')
  .version((require('../../package.json') as { version: string }).version)
  .enablePositionalOptions()
  .exitOverride();

program
  .command('build')
  .description("run the project's tsc, then add the tool definitions to its output")
  .argument('[arguments...]', 'passed to tsc, such as -p tsconfig.build.json or --watch')
  .allowUnknownOption()
  .action(async (args: string[]) => exit(await (require('../compiler/build') as Build).build(args)));
type Build = typeof import('../compiler/build');

command('check', 'find mistakes in the whole app, without calling a model')
  .argument('[file]', `${FILE} (default: the files of the tsconfig)`)
  .option('-p, --project <tsconfig>', 'the tsconfig to read (default: the nearest)')
  .option('--snapshot <path>', 'fail if the model-facing text and schemas differ from this file')
  .option('-u, --update', 'write the snapshot instead')
  .option('--instructions', "put in the snapshot what instructions() gives for the file's context")
  .option('--allow-warnings', 'fail only on errors')
  .option('--json', 'print JSON');

command('tools', 'show each tool as the model gets it, with its token cost')
  .argument('<file>', FILE)
  .argument('[names...]', 'only these tools, toolsets or agents')
  .option('--json', 'print JSON');

command('types', 'write the types of what each exported chat handler sends to a page')
  .argument('<file>', 'a TypeScript file that exports what chatHandler() returns')
  .option('-o, --out <path>', 'the file to write, such as chat.d.ts (default: print it)')
  .option('--check', 'write nothing, and fail if that file is out of date');

command('probe', 'try what toolhand needs of a model against a real one')
  .argument('[file]', "an app, to try its agents' models and check that they take its schemas")
  .option('-m, --model <name>', "the model to try (default: the file's, or else OPENAI_MODEL)")
  .option('--provider <package>', "the model's AI SDK provider, such as @ai-sdk/anthropic")
  .option('--max-cost <dollars>', 'the most to spend', dollars, 1)
  .option('--record <path>', 'save the requests and replies, without keys, for a bug report');

running('call', 'run one tool with no model')
  .argument('<tool>', "the tool's name, or Class.method")
  .argument('[json]', 'its arguments, or - to read them from stdin', '{}')
  .option('--approve', 'approve the call if it needs approval')
  .option('--attach <path>', 'save a file as an artifact first (repeatable)', collect)
  .option('--json', 'print JSON');

running('chat', 'talk to an agent in the terminal')
  .option('-a, --agent <name>', 'the agent to start with (default: the first that no other reaches)')
  .option('-s, --session <id>', 'the session to start or continue (default: a new one)')
  .option('-m, --model <name>', 'an OpenAI model, for agents that name none')
  .option('--list [cursor]', 'list the conversations instead, newest first')
  .option('--max-turns <count>', 'the most model replies for one message (default: 20)', count)
  .option('--attach <path>', 'upload a file with the first message (repeatable)', collect);

running('dev', 'open the inspector: tools, chat, and a timeline of each run')
  .option('-m, --model <name>', 'an OpenAI model, for agents that name none')
  .option('--port <number>', 'the port on 127.0.0.1 (default: any free one)', port)
  .option('--run <id>', 'print the URL of this run');

running('mcp', 'serve the exported toolsets and tools to MCP clients, over stdio').option(
  '--http <port>',
  'serve Streamable HTTP on 127.0.0.1 instead',
  port,
);

/** Adds a command. `NAME` runs the function `NAME` of `./NAME.ts`, which returns the exit code. */
function command(name: string, description: string): Command {
  return program
    .command(name)
    .description(description)
    .action(async (...args: unknown[]) => {
      // `mcp` may be the deployed app itself.
      if (name !== 'mcp') holdUpgrades();
      const module = require(`./${name}`) as Record<string, (...args: unknown[]) => Promise<number>>;
      await exit(await module[name]!(...args));
    });
}

/** A command that runs the file's tools. */
function running(name: string, description: string): Command {
  return command(name, description)
    .argument('<file>', FILE)
    .option('--user <id>', 'whose sessions and user: state to use', 'local')
    .option('--no-user', 'run without a user')
    .option('--tenant <id>', 'the tenant to act as (default: none)')
    .option('--store <location>', "a SQLite path, :memory: or a postgres:// URL, in place of the file's");
}

function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

function count(text: string): number {
  if (/^[1-9]\d{0,8}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('A count is a whole number from 1.');
}

function dollars(text: string): number {
  if (Number(text) > 0 && Number.isFinite(Number(text))) return Number(text);
  throw new InvalidArgumentError('A cost is a number of US dollars above 0, such as 0.25.');
}

function port(text: string): number {
  if (/^\d+$/.test(text) && Number(text) < 2 ** 16) return Number(text);
  throw new InvalidArgumentError('A port is a number from 0 to 65535.');
}

function fail(error: unknown): Promise<never> {
  if (error instanceof CommanderError) return exit(error.exitCode && USAGE_ERROR);
  printError(error);
  return exit(1);
}

onUncaught((error) => void fail(error));
// Every command ends through `exit`. Left to itself, Node would report success for one that is stuck.
process.once('beforeExit', () => {
  void fail(new ToolhandError('The command cannot finish: the app awaits a promise that nothing will settle.'));
});
program.parseAsync().catch(fail);
