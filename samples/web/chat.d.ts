// Written by "toolhand types". To change it, change the server's code and run that command again.
import type { UIMessage } from 'ai';

export type WebDeskMessage = UIMessage<WebDeskMetadata, WebDeskData, WebDeskTools>;

export type WebDeskMetadata = {
  status: "done" | "failed" | "paused" | "queued" | "sending" | "stopped" | "streaming" | "unsent";
  /** Why the run failed. */
  code?: string;
};

export type WebDeskData = {
  question: {
    text: string;
  };
  approval: { status: "waiting" | "approved" | "rejected" | "lapsed" };
  "approval-details": {
    toolName: "refund";
    details: {
      item: string;
      euros: number;
    };
  };
  progress: unknown;
  state: {
    refunded?: {
      id: string;
      item: string;
      euros: number;
    }[];
  };
};

export type WebDeskTools = {
  cancelPending: {
    input: { [key: string]: never };
    output: null;
  };
  chartSpending: {
    input: { [key: string]: never };
    output: {
      euros: { [key: string]: number };
      chart: string;
    };
  };
  chooseRemedy: {
    input: Partial<{
      orderId: string;
    }>;
    output: "refund" | "replacement" | null;
  };
  listOrders: {
    input: { [key: string]: never };
    output: null;
  };
  readArtifact: {
    input: { [key: string]: never };
    output: null;
  };
  refund: {
    input: Partial<{
      orderId: string;
    }>;
    output: null;
  };
};
