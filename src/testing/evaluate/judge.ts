import { outputFormat } from '../../agent/output';
import { messageOf, ModelError } from '../../core/errors';
import type { Bill } from '../../core/events';
import { respondInTime } from '../../model/idle';
import type { Model, Spent } from '../../model/model';
import { billOf } from '../../run/steps/request';
import { serialize } from '../../schema/serialize';
import { say } from './prompts';

/** A judge's verdict. */
export interface Judgement {
  readonly rubric: string;
  readonly reason: string;
  readonly pass: boolean;
}

/** The reason comes first, so that the verdict can follow from it. */
const FIELDS = [
  { name: 'reason', type: { kind: 'string' } },
  { name: 'pass', type: { kind: 'boolean' } },
] as const;

/** Asks a model to judge one trial, and records its verdicts and what they cost. */
export class Judge {
  readonly bills: Bill[] = [];
  readonly judgements: Judgement[] = [];
  readonly #verdicts: Promise<Judgement>[] = [];

  constructor(
    private readonly model: () => Model,
    private readonly signal: AbortSignal = new AbortController().signal,
  ) {}

  /** Rejects if the rubric is not met, and with a `ModelError` if no verdict came. */
  judge(rubric: string, evidence: () => object): Promise<Judgement> {
    const verdict = this.ask(rubric, evidence);
    verdict.catch(() => {}); // If the caller does not await it, `finish` throws its error.
    this.#verdicts.push(verdict);
    return verdict;
  }

  /** Waits for every verdict and throws the first failure, so that a forgotten `await` cannot pass a trial. */
  async finish(): Promise<void> {
    await Promise.allSettled(this.#verdicts);
    for (const verdict of this.#verdicts) await verdict;
  }

  private async ask(rubric: string, evidence: () => object): Promise<Judgement> {
    if (typeof rubric !== 'string' || !rubric.trim()) throw new TypeError('judge needs a rubric, as text.');
    const model = this.model();
    const format = outputFormat({ type: { kind: 'object', fields: [...FIELDS] } });
    const items = [{ role: 'user', content: serialize(evidence()) }] as const;
    const charge = (spent: Spent): void => void this.bills.push(billOf(model, spent));
    const request = { instructions: say.judge(rubric), items, output: format.request, signal: this.signal };
    const plain = { tools: [], hostedTools: [], settings: {}, onSpent: charge };
    const reply = await respondInTime(model, { ...request, ...plain }).catch((cause: unknown) => {
      throw new ModelError(`The judge gave no verdict: ${messageOf(cause)}`, { cause });
    });
    charge(reply);
    const decoded = reply.finish === 'stop' ? await format.decode(reply.text) : undefined;
    if (!decoded?.ok)
      throw new ModelError(`The judge gave no verdict, but: ${(reply.refusal ?? reply.text).slice(0, 200)}`);
    const judgement = { rubric, ...(decoded.value as Omit<Judgement, 'rubric'>) };
    this.judgements.push(judgement);
    if (judgement.pass) return judgement;
    throw new RubricNotMet(`The judge found this not met: ${rubric}`, judgement.reason);
  }
}

/** The reason is kept out of the message, so that the report can group the trials that fail the same rubric. */
export class RubricNotMet extends Error {
  constructor(
    message: string,
    readonly reason: string,
  ) {
    super(message);
  }
}
