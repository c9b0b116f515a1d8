import type { RunEvent } from '../core/events';
import { slice } from '../core/text';
import { type Call, Calls } from '../inspector/calls';
import { newsOf } from '../inspector/news';
import { counted, describeError, print, type Span, write } from './terminal';

const PREVIEW_CHARS = 300;

/** Prints a conversation's events as they happen. */
export class Transcript {
  /** The thread and the kind of the text that is on the open line. */
  private speaking?: string;
  private readonly calls = new Calls();
  private readonly announced = new Set<Call>();

  show(event: RunEvent): void {
    const call = this.calls.add(event);
    const depth = this.calls.depthIn(event.delegateCallId);
    const indent = '    '.repeat(depth);
    if (event.type === 'text_delta' || event.type === 'reasoning_delta') {
      const speaking = `${event.type} ${event.delegateCallId}`;
      const isThought = event.type === 'reasoning_delta';
      if (this.speaking !== speaking) {
        this.endLine();
        const speaker = isThought ? `${event.agent} thinks` : event.agent;
        write(indent, [depth || isThought ? 'dim' : ['bold', 'green'], `${speaker}: `]);
      }
      this.speaking = speaking;
      return write(depth || isThought ? ['dim', event.delta] : event.delta);
    }
    if (event.type === 'model_replied') this.endLine();
    for (const line of this.linesOf(event, call!)) {
      this.endLine();
      print(indent, '  ', ...line);
    }
  }

  endLine(): void {
    if (this.speaking !== undefined) print();
    this.speaking = undefined;
  }

  private linesOf(event: RunEvent, call: Call): Span[][] {
    switch (event.type) {
      case 'run_started': {
        const news = newsOf(event);
        return news ? [[['magenta', `◆ ${news.title} `], preview(news.text)]] : [];
      }
      case 'call_set_aside':
        return [
          ...this.announce(call),
          [['yellow', `… ${event.toolName} ${event.isBackground ? 'goes on in the background' : 'is set aside'}`]],
        ];
      case 'tool_started':
        return this.announce(call);
      case 'tool_progress':
        return [[['dim', `… ${event.toolName} ${preview(JSON.stringify(event.data) ?? '')}`]]];
      case 'tool_error':
        return [...this.announce(call), [['red', `! ${event.toolName} `], describeError(event.error)]];
      case 'tool_finished': {
        const { blame } = call;
        const mark: Span = blame
          ? [blame.isFailure ? 'red' : 'yellow', `✗ ${event.toolName} [${blame.label}] `]
          : ['dim', `← ${event.toolName} `];
        const media = (event.media ?? []).map(({ name, mimeType, bytes }): Span[] => [
          ['dim', `  ${preview(name)}: ${preview(mimeType)}, ${counted(bytes, 'byte')}. toolhand dev shows it.`],
        ]);
        const scheduled = (event.scheduled ?? []).map(({ at, message }): Span[] => [
          ['dim', `  Scheduled for ${timeOf(at)}: ${preview(message)}`],
        ]);
        return [...this.announce(call), [mark, ['dim', preview(event.output)]], ...media, ...scheduled];
      }
      case 'handoff':
        return [[['magenta', `⇒ ${event.to} takes over`]]];
      case 'output_rejected':
        return [[['red', '✗ [model] '], preview(event.feedback)]];
      case 'history_compacted':
        return [[['dim', `The history was cut down to ${counted(event.items.length, 'item')}.`]]];
      case 'history_cleared':
        return [[['dim', 'Old results were cleared from the history.']]];
      default:
        return [];
    }
  }

  /** Each call is shown once, even one that never started. */
  private announce(call: Call): Span[][] {
    if (this.announced.has(call)) return [];
    this.announced.add(call);
    return [
      [['cyan', `→ ${preview(call.name)} `], preview(call.arguments), ['dim', call.repaired ? ' (repaired)' : '']],
    ];
  }
}

/** The start of a text on one line, so that a tool's result cannot imitate the command's own output. */
export function preview(text: string): string {
  const start = slice(text, 0, PREVIEW_CHARS).replace(/\s+/g, ' ');
  return text.length > PREVIEW_CHARS ? `${start}… (${counted(text.length, 'character')})` : start;
}

/** In the local time zone, such as `2027-01-04 09:30`. */
export function timeOf(ms: number): string {
  return new Date(ms).toLocaleString('sv').slice(0, 16);
}
