import type { LoggedEvent } from 'toolhand';

/* What happened, noted outside the store. A moment is a place in the trace, so no two are equal. */

export interface Chat {
  readonly id: string;
  readonly userId: string;
  readonly tenantId?: string;
}

export interface Message {
  readonly id: string;
  readonly text: string;
  /** Absent for a run that has no session. */
  readonly chat?: Chat;
  /** The true time before which it must not begin. */
  readonly dueMs?: number;
  /** When each copy of it was sent. */
  readonly sent: number[];
  /** When a guardrail first had it, or else when it was accepted. */
  arrived?: number;
  accepted?: number;
}

/** A Stop or a deletion. Without `done` it was never confirmed, and may or may not have happened. */
export interface Removal {
  readonly kind: 'stop' | 'delete';
  readonly chats: readonly Chat[];
  readonly began: number;
  done?: number;
}

export interface Saved {
  readonly moment: number;
  readonly ms: number;
  readonly event: LoggedEvent;
  readonly message: Message;
  /** Whether the process that wrote it has been told so. */
  isAcknowledged: boolean;
}

export interface Effect {
  readonly step: string;
  readonly toolName: string;
  readonly callId: string;
  readonly key: string;
  readonly message: Message;
}

/** A stream that its server brought to an end. */
export interface Ending {
  readonly runId: string;
  readonly status?: string;
  readonly code?: string;
}
