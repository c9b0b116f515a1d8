import { relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import { inspect, styleText } from 'node:util';
import { messageOf, ToolhandError } from '../core/errors';
import { visible } from '../inspector/visible';
import type { RunError } from '../run/result';

export const INTERRUPTED = 130;
export type Style = Parameters<typeof styleText>[0];

const { stdout, stderr } = process;
const writeOut = stdout.write.bind(stdout);
// A reader such as `head` may close the pipe early, which is not an error.
stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') throw error;
});

/** Keeps stdout for the command's own output. What the user's code prints goes to stderr. */
export function reserveStdout(): void {
  stdout.write = stderr.write.bind(stderr);
}

/** A piece of output. Control characters in it are escaped before it is styled. */
export type Span = string | readonly [style: Style, text: string];

export function render(spans: readonly Span[], stream: NodeJS.WriteStream = stdout): string {
  const paint = stream.isTTY && stream.hasColors() ? styleText : (_: Style, text: string) => text;
  return spans
    .map((span) => (typeof span === 'string' ? visible(span) : paint(span[0], visible(span[1]), { stream })))
    .join('');
}

export function write(...spans: Span[]): void {
  writeOut(render(spans));
}

export function print(...spans: Span[]): void {
  write(...spans, '\n');
}

export function printJson(value: unknown): void {
  print(JSON.stringify(value, null, 2));
}

/** A line on stderr. */
export function remark(...spans: Span[]): void {
  stderr.write(`${render(spans, stderr)}\n`);
}

export function printError(error: unknown, subject = 'error'): void {
  remark(['red', `${subject}: `], process.env.TOOLHAND_STACK ? inspect(error) : describeError(error));
}

/** One of toolhand's errors gives its whole message. An error from the app gives its first line, with file and line. */
export function describeError(error: unknown): string {
  const { code, cause } = Object(error) as Partial<RunError>;
  if (error instanceof ToolhandError && (code !== 'app' || cause instanceof ToolhandError)) return error.message;
  const place = placeOfError(code === 'app' ? cause : error);
  return messageOf(error).split('\n')[0] + (place ? ` (at ${place.file}:${place.line})` : '');
}

/** A frame of a stack, or the heading that Node gives the stack of a syntax error. */
const FRAME = /^(?: +at (?:.*? \()?(.+):(\d+):\d+\)?|((?:\/|[A-Z]:\\).+):(\d+))$/gm;

export function placeOfError(error: unknown): { file: string; line: number } | undefined {
  for (const match of String((error as Error | undefined)?.stack).matchAll(FRAME)) {
    const [location, line] = match.slice(1).filter(Boolean);
    const file = location!.startsWith('file:') ? fileURLToPath(location!) : location!;
    const isOurs = file.startsWith(__dirname.replace(/cli$/, ''));
    if (!isOurs && !/^node:|[\\/]node_modules[\\/]/.test(file))
      return { file: relative('.', file), line: Number(line) };
  }
  return undefined;
}

export function indented(text: string, indent: string): string {
  return text.replace(/^(?=.)/gm, indent);
}

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;
}

/** Ends the process once its output is written, even if the user's file has left a timer or a socket open. */
export async function exit(code: number): Promise<never> {
  await new Promise((resolve) => writeOut('', resolve));
  await new Promise((resolve) => stderr.write('', resolve));
  process.exit(code);
}

let uncaughtListener: ((error: unknown) => void) | undefined;

/** Sets what happens to an uncaught error or an unhandled rejection, in place of what was set before. */
export function onUncaught(listener: (error: unknown) => void): void {
  if (uncaughtListener) process.off('uncaughtException', uncaughtListener);
  uncaughtListener = listener;
  process.on('uncaughtException', listener);
}

/** Resolves on the first Ctrl-C or SIGTERM. A second one ends the process as usual. */
export function interruption(): Promise<void> {
  return new Promise((resolve) => {
    const heard = (): void => {
      process.off('SIGINT', heard).off('SIGTERM', heard);
      resolve();
    };
    process.on('SIGINT', heard).on('SIGTERM', heard);
  });
}
