import { describeTool, times } from './job';

const variants = {
  plain: { options: 'readOnly: true' },
  deferred: { options: 'deferred: true' },
  approvals: { options: 'needsApproval: true' },
  ctx: { options: 'readOnly: true', ctx: '{ calls: number }', body: 'ctx.context.calls++;' },
  persist: {
    options: '',
    ctx: "import('./ledger').Ledger",
    body: 'ctx.context.lines.find((line) => !line.paid)!.paid = true;',
  },
};
export type Variant = keyof typeof variants;

/** The source of a toolset of `count` like tools, numbered from `first`. */
export function toolsetSource(variant: Variant, count: number, first = 0) {
  const { options, ctx, body = '' }: { options: string; ctx?: string; body?: string } = variants[variant];
  const tools = times(count, (n) => `tool_${first + n}`).map(
    (name) => `
  /** ${describeTool(name)} */
  @Tool() ${name}(${ctx ? `@Ctx() ctx: ToolContext<${ctx}>, ` : ''}query: string, limit: number, order: 'asc' | 'desc') {
    ${body} return this.work.execute({ query, limit, order });
  }`,
  );
  return `import { Ctx, Tool, ToolContext, Toolset } from 'toolhand';
import { Work } from './work';

@Toolset({ ${options} })
export class Tools {
  constructor(private readonly work: Work) {}
${tools.join('\n')}
}
`;
}
