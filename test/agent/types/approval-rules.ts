import { type ApprovalNeed, Ctx, Tool, type ToolContext, Toolset } from 'toolhand';

class Money {
  constructor(readonly cents: number) {}
}

@Toolset()
export class Payables {
  @Tool({ needsApproval: 'review' }) pay(_id: string, _money: Money) {}
  @Tool({ needsApproval: 'reviewId' }) close(_id: string, _note?: string) {}
  @Tool({ needsApproval: 'reviewUser' }) leave(@Ctx() _ctx: ToolContext<{ isNew: boolean }>) {}
  @Tool({ needsApproval: { from: 'app' } }) erase() {}
  @Tool({ needsApproval: ({ euros }) => euros > 20 && { from: 'app' } }) tip(_euros: number) {}

  // @ts-expect-error There is no such method.
  @Tool({ needsApproval: 'reveiw' }) misspelt(_id: string) {}
  // @ts-expect-error The rule takes Money.
  @Tool({ needsApproval: 'review' }) retyped(_id: string, _euros: number) {}
  // @ts-expect-error The rule needs a parameter that the tool lacks.
  @Tool({ needsApproval: 'review' }) shortened(_id: string) {}
  // @ts-expect-error The rule does not expect the id to be left out.
  @Tool({ needsApproval: 'reviewId' }) loosened(_id?: string) {}
  // @ts-expect-error The rule gives nothing.
  @Tool({ needsApproval: 'forgetful' }) unjudged() {}
  // @ts-expect-error Nobody is called that.
  @Tool({ needsApproval: { from: 'manager' } }) misaddressed() {}

  async review(id: string, { cents }: Money): Promise<ApprovalNeed> {
    return cents > 100 && { from: 'app', details: { id }, expiresInMs: 1000 };
  }
  reviewId(id: string) {
    return id !== '';
  }
  reviewUser({ context }: ToolContext<{ isNew: boolean }>) {
    return context.isNew;
  }
  forgetful() {}
}

// @ts-expect-error One method cannot take the parameters of every tool.
@Toolset({ needsApproval: 'review' })
export class Shared {}
