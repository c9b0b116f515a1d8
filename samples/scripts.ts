import { Agent, BaseAgent, type Integer, Runner, Tool, ToolError, Toolset } from 'toolhand';
import { call } from 'toolhand/testing';
import { main, modelOr, promptsOr, show } from './support/demo';

interface Parcel {
  id: Integer;
  /** 0 if it came on time */
  daysLate: Integer;
  /** In euros */
  postage: number;
}

@Toolset()
export class ParcelTools {
  private readonly parcels: Parcel[] = [0, 4, 0, 1, 6, 0].map((daysLate, at) => ({
    id: at + 1,
    daysLate,
    postage: 6 * (at + 1),
  }));

  /** List the ids of this week's parcels. */
  @Tool({ readOnly: true })
  listParcels(): Integer[] {
    return this.parcels.map(({ id }) => id);
  }

  /** Look up one parcel. */
  @Tool({ readOnly: true })
  getParcel(id: Integer): Parcel {
    const parcel = this.parcels.find((parcel) => parcel.id === id);
    if (!parcel) throw new ToolError(`There is no parcel ${id}. Call listParcels for valid ids.`);
    return parcel;
  }

  /** Refund postage on a parcel. */
  @Tool({ needsApproval: ({ euros }) => euros > 20 })
  refund(id: Integer, euros: number): string {
    return `Refunded ${euros} euros on parcel ${this.getParcel(id).id}.`;
  }
}

/** Looks after deliveries. With `scripts`, it is shown what each tool returns, and can call them all from one script. */
@Agent({ toolsets: [ParcelTools], scripts: true, instructions: 'You look after deliveries. Answer briefly.' })
export class Dispatcher extends BaseAgent {}

const code = `
const ids = await tools.listParcels({});
const parcels = await Promise.all(ids.map((id) => tools.getParcel({ id })));
const late = parcels.filter(({ daysLate }) => daysLate > 3);
return await Promise.all(late.map(({ id, postage }) => tools.refund({ id, euros: postage })));`;

// Scripts need their sandbox: npm install quickjs-wasi
main(module, async () => {
  const model = modelOr([call('runScript', { code }), 'I refunded the postage on parcels 2 and 5.']);
  await using runner = new Runner({ model, store: ':memory:' });
  for (const prompt of promptsOr('Refund the postage on every parcel that was more than three days late.')) {
    let result = await show(runner.stream(Dispatcher, prompt));
    // The script pauses at the large refund. When it goes on, no call that it has made is made again.
    while (result.approvals.length) {
      for (const { toolName, arguments: args } of result.approvals)
        console.log(`Approving ${toolName} ${JSON.stringify(args)}`);
      const approve = result.approvals.map(({ callId }) => callId);
      result = await show(runner.resumeStream(Dispatcher, result.runId, { approve }));
    }
    console.log(`\n${result.calls.length} calls took ${result.usage.requests} model requests.`);
  }
});
