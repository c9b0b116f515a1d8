import type { RunEvent } from '../core/events';
import { slice } from '../core/text';
import { blameOf } from '../inspector/blame';
import { counted, describeError, print, type Span, write } from './terminal';

const PREVIEW_CHARS = 300;

/** Prints a conversation's events as they happen. */
export class Transcript {
  /** The thread and the kind of the text that is on the open line. */
  private speaking?: string;
  private readonly depths = new Map<string | undefined, number>();
  private readonly started = new Set<string>();
  private readonly written = new Map<string, string>();

  show(event: RunEvent): void {
    const depth = this.depths.get(event.delegateCallId) ?? 0;
    const indent = '    '.repeat(depth);
    if (event.type === 'delegate_started' || event.type === 'script_started') this.depths.set(event.callId, depth + 1);
    if (event.type === 'model_replied')
      event.item.calls?.forEach((call, at) =>
        this.written.set(event.callIds[at]!, event.unparsed?.[at] ?? call.arguments),
      );
    if (event.type === 'script_called') this.written.set(event.callId, event.arguments);
    if (event.type === 'text_delta' || event.type === 'reasoning_delta') {
      const speaking = `${event.type} ${event.delegateCallId}`;
      const isThought = event.type === 'reasoning_delta';
      if (this.speaking !== speaking) {
        this.endLine();
        write(indent, [
          depth || isThought ? 'dim' : ['bold', 'green'],
          `${event.agent}${isThought ? ' thinks' : ''}: `,
        ]);
      }
      this.speaking = speaking;
      return write(depth || isThought ? ['dim', event.delta] : event.delta);
    }
    if (event.type === 'model_replied') this.endLine();
    for (const line of this.linesOf(event)) {
      this.endLine();
      print(indent, '  ', ...line);
    }
  }

  endLine(): void {
    if (this.speaking !== undefined) print();
    this.speaking = undefined;
  }

  private linesOf(event: RunEvent): Span[][] {
    switch (event.type) {
      case 'tool_started':
        return this.call(event, event.repaired ?? event.arguments, event.repaired && ' (repaired)');
      case 'tool_progress':
        return [[['dim', `… ${event.toolName} ${preview(JSON.stringify(event.data) ?? '')}`]]];
      case 'tool_error':
        return [...this.call(event), [['red', `! ${event.toolName} `], describeError(event.error)]];
      case 'tool_finished': {
        const blame = blameOf(event);
        const mark: Span = blame
          ? [blame.isFailure ? 'red' : 'yellow', `✗ ${event.toolName} [${blame.label}] `]
          : ['dim', `← ${event.toolName} `];
        const media = (event.media ?? []).map(({ name, mimeType, bytes }): Span[] => [
          ['dim', `  ${preview(name)}: ${preview(mimeType)}, ${counted(bytes, 'byte')}. toolhand dev shows it.`],
        ]);
        return [...this.call(event), [mark, ['dim', preview(event.output)]], ...media];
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
  private call(
    { callId, toolName }: { callId: string; toolName: string },
    args = this.written.get(callId) ?? '',
    note = '',
  ): Span[][] {
    if (this.started.has(callId)) return [];
    this.started.add(callId);
    return [[['cyan', `→ ${preview(toolName)} `], preview(args), ['dim', note]]];
  }
}

/** One line, so that a result cannot pass for a line of ours. */
export function preview(text: string): string {
  const start = slice(text, 0, PREVIEW_CHARS).replace(/\s+/g, ' ');
  return text.length > PREVIEW_CHARS ? `${start}… (${counted(text.length, 'character')})` : start;
}
