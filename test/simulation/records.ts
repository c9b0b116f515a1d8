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
  /** The message that it is an edit of. */
  readonly replaces?: Message;
  /** When each copy of it was sent. */
  readonly sent: number[];
  /** When a guardrail first had it, or else when it was accepted. */
  arrived?: number;
  accepted?: number;
}

/** A Stop, a deletion or an edit. Without `done` it was never confirmed, and may or may not have happened. */
export interface Removal {
  readonly kind: 'stop' | 'delete' | 'edit';
  readonly chats: readonly Chat[];
  readonly began: number;
  done?: number;
}

export interface Saved {
  readonly moment: number;
  readonly ms: number;
  readonly event: LoggedEvent;
  readonly message: Message;
  /** False for the events of a call that was set aside, and of a turn that the message brought about. */
  readonly isOwn: boolean;
  /** Whether the process that wrote it has been told so. */
  isAcknowledged: boolean;
}

/** Somebody's try to approve or withdraw a call. */
export interface Decision {
  readonly callId: string;
  readonly kind: 'approve' | 'withdraw';
  readonly ms: number;
  /** When it was confirmed. */
  done?: number;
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
