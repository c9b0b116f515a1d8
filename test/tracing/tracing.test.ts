import { execFileSync } from 'node:child_process';
import { context, propagation, SpanKind, SpanStatusCode, trace } from '@opentelemetry/api';
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-node';
import {
  Agent,
  aiSdk,
  ask,
  BaseAgent,
  fallback,
  type Question,
  RunContext,
  Runner,
  type RunnerOptions,
  Tool,
  Toolset,
} from 'toolhand';
import { call, scriptedModel, type ScriptedReply } from 'toolhand/testing';
import { refusal, serve } from '../providers/servers';

const exporter = new InMemorySpanExporter();
const provider = new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] });
const tracer = provider.getTracer('app');
beforeEach(() => {
  exporter.reset();
  provider.register();
});
afterEach(() => [trace, context, propagation].forEach((api) => api.disable()));

@Toolset()
class Desk {
  /** Look an order up. */
  @Tool()
  lookUp(order: string): string {
    tracer.startSpan('query').end();
    return `${order} has shipped`;
  }

  @Tool()
  crash(): void {
    throw new Error('password=hunter2');
  }

  @Tool({ timeoutMs: 5 })
  hang(): Promise<void> {
    return new Promise(() => {});
  }

  @Tool({ needsApproval: true })
  refund(): void {}
}

@Agent({ toolsets: [Desk] })
class Researcher extends BaseAgent {}

@Agent()
class Billing extends BaseAgent {}

@Agent({ toolsets: [Desk], delegates: () => [{ agent: Researcher, name: 'research' }], handoffs: () => [Billing] })
class Triage extends BaseAgent {
  override instructions({ context }: RunContext): string {
    return `Serve ${JSON.stringify(context)}.`;
  }
}

const runnerOf = (script: ScriptedReply[], options?: RunnerOptions) =>
  new Runner({ model: scriptedModel(script), store: ':memory:', onError: () => {}, ...options });
const spans = () => exporter.getFinishedSpans();
const named = (name: string) => spans().find((span) => span.name === name)!;
const recorded = () => JSON.stringify(spans().map(({ attributes, events, status }) => [attributes, events, status]));
const handOff: ScriptedReply = ({ tools }) => call(tools.find(({ name }) => /billing/i.test(name))!.name);

/** The spans as an outline, with `!` and the error type on those that failed. */
function outline(parent?: string, indent = ''): string[] {
  return spans()
    .filter((span) => span.parentSpanContext?.spanId === parent)
    .flatMap((span) => [
      indent + span.name + (span.status.code === SpanStatusCode.ERROR ? ` ! ${span.attributes['error.type']}` : ''),
      ...outline(span.spanContext().spanId, `${indent}  `),
    ]);
}

const delegated = () => [call('research', { input: 'Find 7' }), call('lookUp', { order: '7' }), 'Shipped.', 'Done.'];

it("nests agents, models, tools, delegates and the app's own spans", async () => {
  await tracer.startActiveSpan('request', (span) =>
    runnerOf(delegated())
      .run(Triage, 'Hi')
      .finally(() => span.end()),
  );
  expect(outline()).toEqual([
    'request',
    '  invoke_agent Triage',
    '    chat scripted',
    '    execute_tool research',
    '      invoke_agent Researcher',
    '        chat scripted',
    '        execute_tool lookUp',
    '          query',
    '        chat scripted',
    '    chat scripted',
  ]);
});

it('nests its own spans with no context manager', async () => {
  context.disable();
  await runnerOf(delegated()).run(Triage, 'Hi');
  expect(outline()).toContain('      execute_tool lookUp');
});

it('keeps a handoff in one trace, and overlapping runs in their own', async () => {
  await Promise.all([1, 2].map(() => runnerOf([handOff, 'Paid.']).run(Triage, 'Hi')));
  const traces = spans().map((span) => span.spanContext().traceId);
  expect([...new Set(traces)].map((id) => traces.filter((other) => other === id).length)).toEqual([5, 5]);
});

it('sets the attributes of the GenAI conventions', async () => {
  const usage = { inputTokens: 10, outputTokens: 2 };
  const script = [
    { calls: [call('lookUp', { order: '7' }, 'call_a')], usage },
    { text: 'Shipped.', usage },
  ];
  await runnerOf(script).run(Triage, 'Hi', { session: { id: 'chat-1' } });
  expect(named('invoke_agent Triage').attributes).toMatchObject({
    'gen_ai.operation.name': 'invoke_agent',
    'gen_ai.provider.name': 'scripted',
    'gen_ai.agent.name': 'Triage',
    'gen_ai.conversation.id': 'chat-1',
    'gen_ai.usage.input_tokens': 20,
    'gen_ai.usage.output_tokens': 4,
  });
  expect(named('chat scripted').kind).toBe(SpanKind.CLIENT);
  expect(named('chat scripted').attributes).toMatchObject({
    'gen_ai.operation.name': 'chat',
    'gen_ai.request.model': 'scripted',
    'gen_ai.response.finish_reasons': ['tool_call'],
    'gen_ai.usage.input_tokens': 10,
  });
  expect(named('execute_tool lookUp').attributes).toEqual({
    'gen_ai.conversation.id': 'chat-1',
    'toolhand.run.id': expect.any(String),
    'gen_ai.operation.name': 'execute_tool',
    'gen_ai.tool.name': 'lookUp',
    'gen_ai.tool.type': 'function',
    'gen_ai.tool.call.id': 'call_a',
    'gen_ai.tool.description': 'Look an order up.',
  });
});

it('shows calls that were refused, crashed or timed out, and a failed model', async () => {
  const calls = [call('lookUp', { order: [] }), call('nothing'), call('crash'), call('hang')];
  await expect(runnerOf([calls, new Error('Down.')]).run(Triage, 'Hi')).rejects.toThrow('Down.');
  expect(outline()).toEqual([
    'invoke_agent Triage ! ModelError',
    '  chat scripted',
    '  execute_tool lookUp ! model',
    '  execute_tool nothing ! model',
    '  execute_tool crash ! tool',
    '  execute_tool hang ! tool',
    '  chat scripted ! ModelError',
  ]);
});

it('gives each model of a fallback a span, with its provider, server and status', async () => {
  const [claude, gemini] = [serve('messages', [{ text: 'Hi.' }]), serve('generate', [refusal(429, 'Quota.')])];
  const bedrock = serve('converse', [refusal(401, 'Wrong key.')]);
  const model = fallback(aiSdk(gemini.model, { maxRetries: 0 }), bedrock.model, claude.model);
  await runnerOf([], { model }).stream(Billing, 'Hi').result;
  const chats = spans().filter(({ kind }) => kind === SpanKind.CLIENT);
  expect(
    chats.map(({ attributes: all }) => [all['gen_ai.provider.name'], all['server.address'], all['error.type']]),
  ).toEqual([
    ['gcp.gen_ai', 'generate.invalid', '429'],
    ['aws.bedrock', 'converse.invalid', '401'],
    ['anthropic', 'messages.invalid', undefined],
  ]);
  expect(chats[2]!.attributes).toMatchObject({
    'server.port': 443,
    'gen_ai.request.stream': true,
    'gen_ai.request.model': 'claude-sonnet-4-5',
    'gen_ai.response.model': 'claude-sonnet-4-5-20250929',
    'gen_ai.usage.cache_creation.input_tokens': 30,
  });
});

it("keeps the idle timeout of each of a fallback's models", async () => {
  const silent = { name: 'silent', idleTimeoutMs: 5, respond: () => new Promise<never>(() => {}) };
  await runnerOf([], { model: fallback(silent, scriptedModel(['Hi.'])) }).run(Billing, 'Hi');
  expect(outline()).toEqual(['invoke_agent Billing', '  chat silent ! ModelError', '  chat scripted']);
});

it('shows the requests that a hook really makes', async () => {
  const other = { ...scriptedModel(['Hi.']), name: 'other' };
  const hooks: RunnerOptions['hooks'] = [{ aroundModel: (_, next) => next().catch(() => next({ model: other })) }];
  await runnerOf([new Error('Down.')], { hooks }).run(Billing, 'Hi');
  expect(outline()).toEqual(['invoke_agent Billing', '  chat scripted ! ModelError', '  chat other']);
});

@Toolset()
class Asking {
  @Tool()
  pick(): Question<string> {
    return ask();
  }
}

@Agent({ toolsets: [Desk, Asking], scripts: true })
class Scripter extends BaseAgent {}

it("nests a script's calls under it, refused ones too", async () => {
  const code =
    "await tools.lookUp({ order: '7' }); await tools.lookUp({ order: [] }).catch(() => {}); await tools.crash({});";
  await runnerOf([call('runScript', { code }), 'Done.']).run(Scripter, 'Hi');
  expect(outline().slice(2, -1)).toEqual([
    '  execute_tool runScript ! tool',
    '    execute_tool lookUp',
    '      query',
    '    execute_tool lookUp ! model',
    '    execute_tool crash ! tool',
  ]);
});

it('ends the span of a call that asks a question', async () => {
  await runnerOf([call('pick')]).run(Scripter, 'Hi');
  expect(outline().slice(2)).toEqual(['  execute_tool pick']);
  expect(named('invoke_agent Scripter').events).toMatchObject([{ name: 'toolhand.question_asked' }]);
});

it('ends every span on a pause inside a delegate, and shows the rejected call on resume', async () => {
  const runner = runnerOf([call('research', { input: 'Refund' }), call('refund'), 'No.', 'Sorry.']);
  const { runId, approvals } = await runner.run(Triage, 'Hi');
  expect(outline()).toHaveLength(5);
  expect(named('invoke_agent Researcher').events).toMatchObject([{ name: 'toolhand.approval_requested' }]);
  exporter.reset();
  await runner.resume(Triage, runId, { reject: [approvals[0]!.callId] });
  expect(outline()).toContain('      execute_tool refund ! model');
});

it.each([false, true])('records content: %s, and never the context or an error message', async (traceContent) => {
  const script = [[call('lookUp', { order: 'A-77' }), call('crash')], new Error('key=hunter2')];
  const run = runnerOf(script, { traceContent, debug: true }).run(Triage, 'My parcel', { context: { pin: 'hunter2' } });
  await expect(run).rejects.toThrow();
  expect(['My parcel', 'A-77', 'has shipped'].map((text) => recorded().includes(text))).toEqual(
    Array(3).fill(traceContent),
  );
  expect(recorded()).not.toContain('hunter2');
});

it('records no text that a guardrail has replaced', async () => {
  const hide = ({ text }: { text: string }) => ({ replace: text.replace('hunter2', '***') });
  @Agent({ guardrails: { input: [hide], output: [hide] } })
  class Discreet extends BaseAgent {}
  await runnerOf(['So it is hunter2'], { traceContent: true }).run(Discreet, 'Mine is hunter2');
  expect(recorded()).toContain('Mine is ***');
  expect(recorded()).not.toContain('hunter2');
});

it('loads nothing while no SDK is registered', () => {
  const script = `
    require('toolhand');
    const { withTracing } = require('./dist/tracing/hooks');
    const hooks = [];
    console.log(withTracing(hooks, {}) === hooks, Object.keys(require.cache).some((file) => /opentelemetry|run-tracer/.test(file)));`;
  expect(execFileSync(process.execPath, ['-e', script], { encoding: 'utf8' })).toBe('true false\n');
});

it.each([false, true])('counts every request of a reply, in its span and in the run (fallback: %s)', async (wraps) => {
  const { model } = serve('generate', [{ stop: 'MALFORMED_FUNCTION_CALL' }, { text: 'Done.' }]);
  const { usage } = await new Runner({ model: wraps ? fallback(model) : model }).run(Billing, 'Hi');
  const counts = exporter.getFinishedSpans().map(({ attributes }) => attributes['gen_ai.usage.input_tokens']);
  expect([...counts, usage.inputTokens]).toEqual([120, 120, 120]);
});

test('says on every span whose run it is, and never records its metadata', async () => {
  const runner = new Runner({
    model: scriptedModel([call('lookUp', { order: 'A' }), 'Ok.']),
    store: ':memory:',
    traceContent: true,
  });
  const session = { id: 'chat', userId: 'ann' };
  await runner.tenant('acme').run(Researcher, 'Hi', { session, runId: 'run', metadata: { plan: 'SECRET' } });
  const spans = exporter.getFinishedSpans().filter(({ name }) => name !== 'query');
  const ids = {
    'toolhand.run.id': 'run',
    'gen_ai.conversation.id': 'chat',
    'user.id': 'ann',
    'toolhand.tenant.id': 'acme',
  };
  expect(spans.map(({ attributes }) => attributes)).toMatchObject([ids, ids, ids, ids]);
  expect(JSON.stringify(spans.map(({ attributes }) => attributes))).not.toContain('SECRET');
});
