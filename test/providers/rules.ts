/* eslint-disable @typescript-eslint/no-explicit-any -- Request bodies are any JSON. */
/* What Anthropic, Gemini and Bedrock refuse, as their SDKs, their docs and users' reports tell it. Each gives the faults of a body. */

type Check = (holds: unknown, fault: string) => void;
export type Rules = (body: any, model: string, check: Check) => void;

/** The signature that the mocks give a piece of reasoning. */
export const sign = (model: string, text: string) => Buffer.from(`${model}:${text}`).toString('base64');

const same = (a: unknown, b: unknown) => JSON.stringify(a) === JSON.stringify(b);
const isObject = (value: unknown) => typeof value === 'object' && value !== null && !Array.isArray(value);
const isPlain = (schema: any) => schema.type === 'object' && !schema.anyOf && !schema.oneOf && !schema.allOf;
const distinct = (values: unknown[]) => new Set(values).size === values.length;

export const anthropic: Rules = (body, model, check) => {
  const { messages, tools = [], system = [] } = body;
  const of = (message: any, type: string): any[] => message?.content.filter((block: any) => block.type === type) ?? [];
  check(body.max_tokens > 0, 'max_tokens is required');
  check(messages[0]?.role === 'user', 'must begin with a user turn');
  check(messages.at(-1).role === 'user' || model === 'claude-paused', 'must end with a user turn, unless it paused');
  check(distinct(messages.flatMap((each: any) => of(each, 'tool_use').map(({ id }) => id))), 'ids must be unique');
  check(JSON.stringify(body).split('"cache_control"').length <= 5, 'at most 4 cache marks');
  check(!tools.length || tools.some((tool: any) => !tool.defer_loading), 'one tool must not be deferred');
  for (const tool of tools) check(tool.type || isPlain(tool.input_schema), 'a union at the root of a schema');
  for (const { text } of system) check(text.trim(), 'blank system text');
  const referred: string[] = [];
  messages.forEach((message: any, index: number) => {
    check(message.role === 'user' || message.role === 'assistant', 'a later system turn');
    check(message.content.length, 'an empty message');
    const results = of(message, 'tool_result');
    const asked = of(messages[index - 1], 'tool_use').map(({ id }) => id);
    check(same(results.map((result) => result.tool_use_id).sort(), asked.sort()), 'calls and results must pair');
    check(same(message.content.slice(0, results.length), results), 'results must come first');
    for (const { text } of of(message, 'text')) check(text.trim(), 'blank text');
    for (const { id, input } of of(message, 'tool_use')) check(/^[\w-]+$/.test(id) && isObject(input), 'a bad call');
    for (const block of of(message, 'thinking')) {
      check(block.signature === sign(model, block.thinking) && !block.cache_control, 'invalid thinking signature');
    }
    if (of(message, 'thinking').length) check(message.content[0].type === 'thinking', 'thinking must come first');
    for (const result of results) {
      check(result.content.length, 'an empty result');
      if (typeof result.content === 'string') continue;
      const references = of(result, 'tool_reference').map((block) => block.tool_name);
      check(!references.length || references.length === result.content.length, 'references mixed with other content');
      referred.push(...references);
    }
  });
  const deferred = tools.filter((tool: any) => tool.defer_loading && tool.name !== 'toolhand_load_tools');
  check(same(referred.sort(), deferred.map((tool: any) => tool.name).sort()), 'references must match deferred tools');
  check(!body.thinking || body.thinking.type, 'thinking needs a type');
  if (/(opus|sonnet)-5-[56]|fable-5-[12]/.test(model)) {
    check(body.thinking?.block_binding?.prefix_mismatch_behavior === 'drop_block', 'bound to a different conversation');
    check(!/any|tool/.test(body.tool_choice?.type ?? ''), 'no forced choice on this model');
  }
};

export const gemini: Rules = (body, model, check) => {
  const { contents } = body;
  const of = (turn: any, kind: string): any[] => turn?.parts.filter((part: any) => part[kind]) ?? [];
  const three = /^gemini-[3-9]/.test(model);
  const declared = body.tools?.flatMap((tool: any) => tool.functionDeclarations ?? []) ?? [];
  for (const { name } of declared) check(/^[A-Za-z_][\w.:-]{0,127}$/.test(name), 'an invalid name');
  if (!three) check(!declared.length || !body.generationConfig.responseMimeType, 'JSON output beside tools');
  check(contents.at(-1)?.role === 'user', 'must end with a user turn');
  contents.forEach((turn: any, index: number) => {
    check(/^(user|model)$/.test(turn.role) && turn.parts.length, 'an empty turn, or a wrong role');
    const calls = of(turn, 'functionCall');
    const results = of(turn, 'functionResponse').map((part) => part.functionResponse);
    const asked = of(contents[index - 1], 'functionCall').map((part) => part.functionCall.name);
    check(
      same(
        results.map(({ name }) => name),
        asked,
      ),
      'as many responses as calls, in order',
    );
    for (const { response, parts } of results) check(isObject(response) && (three || !parts), 'a bad response');
    if (calls.length) check(contents[index - 1]?.role === 'user', 'a call must follow a user or result turn');
    if (calls.length && three) check(calls[0].thoughtSignature, 'a call with no thought signature');
    for (const { thoughtSignature: given } of of(turn, 'thoughtSignature')) {
      check([sign(model, ''), 'skip_thought_signature_validator'].includes(given), 'a foreign thought signature');
    }
    for (const { text, thoughtSignature } of turn.parts) check(text !== '' || thoughtSignature, 'empty text');
  });
};

export const bedrock: Rules = (body, model, check) => {
  const { messages } = body;
  const of = (message: any, kind: string): any[] => message?.content.flatMap((block: any) => block[kind] ?? []) ?? [];
  const json = JSON.stringify(body);
  check(messages.length % 2 === 1, 'must end with a user turn');
  check(body.toolConfig || !/"tool(Use|Result)"/.test(json), 'tool blocks need toolConfig');
  check(model.includes('claude') || !/"cachePoint"|"reasoningContent"/.test(json), 'this model has no such block');
  check(json.split('"cachePoint"').length <= 5, 'at most 4 cache points');
  check(distinct(json.match(/"document":\{"format":"\w+","name":"[^"]*"/g) ?? []), 'document names must be unique');
  for (const { toolSpec } of body.toolConfig?.tools ?? [])
    check(isPlain(toolSpec.inputSchema.json), 'a union at the root');
  messages.forEach((message: any, index: number) => {
    check(message.role === (index % 2 ? 'assistant' : 'user') && message.content.length, 'roles must alternate');
    const results = of(message, 'toolResult');
    const asked = of(messages[index - 1], 'toolUse').map((call) => call.toolUseId);
    check(
      same(
        results.map((result) => result.toolUseId),
        asked,
      ),
      'calls and results must pair',
    );
    const id = model.includes('mistral') ? /^[A-Za-z0-9]{9}$/ : /^[\w-]{1,64}$/;
    for (const each of asked) check(id.test(each), 'an invalid id');
    if (results.length && /llama|mistral/.test(model))
      check(results.length === message.content.length, 'results must be alone');
    for (const text of [message, ...results].flatMap((each) => of(each, 'text'))) check(text.trim(), 'blank text');
    for (const { reasoningText } of of(message, 'reasoningContent')) {
      check(reasoningText.signature === sign(model, reasoningText.text), 'invalid thinking signature');
    }
    if (of(message, 'document').length) check(of(message, 'text').length, 'a document needs text');
    message.content.forEach((block: any, at: number) => {
      check(!block.cachePoint || !message.content[at - 1].document, 'a cache point after a document');
    });
  });
};
