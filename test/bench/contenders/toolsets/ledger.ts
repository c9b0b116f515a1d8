import { Persist } from 'toolhand';

export class Ledger {
  @Persist() lines: { id: number; name: string; paid: boolean }[] = [];
}
