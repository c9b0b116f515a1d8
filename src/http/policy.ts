import type { AgentDefinition } from '../agent/definition';
import type { Approval } from '../core/events';
import type { Artifacts } from '../state/artifacts';

/** What one user may see and do in one chat. */
export interface Policy {
  readonly agent: AgentDefinition;
  readonly userId: string;
  readonly artifacts: Pick<Artifacts, 'load'>;
  readonly showsReasoning: boolean;
  /** Whether the user sees this tool's arguments, progress and results. */
  reveals(toolName: string): boolean;
  /** The name that a tool has now, given the name under which it was logged. */
  nameOf(toolName: string): string;
  canApprove(call: Approval): boolean;
  urlOf(fileName: string, query?: Readonly<Record<string, string | number>>): string;
}
