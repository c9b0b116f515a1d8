import { inspect } from 'node:util';
import { ConfigError } from '../../src/core/errors';
import { webSearch } from '../../src/providers/openai/hosted';
import { openai } from '../../src/providers/openai/openai';
import { completion, failing, onBothClients, request, response, scripted, scriptedFetch, tool } from './server';

const either = { ...completion({ content: 'ok' }), ...response([]) };

beforeEach(() => {
  const others = Object.entries(process.env).filter(([name]) => !name.includes('OPENAI'));
  jest.replaceProperty(process, 'env', Object.fromEntries(others));
});

it('takes its name from the argument, the environment or the default', () => {
  expect(openai().name).toBe('gpt-5.6-terra');
  const madeEarlier = openai();
  process.env.OPENAI_MODEL = 'from-env';
  expect([madeEarlier.name, openai('given').name]).toEqual(['from-env', 'given']);
});

it.each([
  [{}, 'https://api.openai.com/v1/responses', undefined],
  [{ baseURL: 'https://eu.api.openai.com/v1' }, 'https://eu.api.openai.com/v1/responses', undefined],
  [{ api: 'chat' as const }, 'https://api.openai.com/v1/chat/completions', 128],
  [{ baseURL: 'https://api.openai.com.example/v1/' }, 'https://api.openai.com.example/v1/chat/completions', 128],
])('with %j posts to %s', async (options, url, maxTools) => {
  const { fetch, requests } = scriptedFetch(either);
  const model = openai('m', { ...options, apiKey: 'key', fetch });
  await model.respond(request());
  expect([requests[0]!.url, model.maxTools]).toEqual([url, maxTools]);
});

it('reads the base URL and key from the environment', async () => {
  Object.assign(process.env, { OPENAI_BASE_URL: 'https://llm.example/v1', OPENAI_API_KEY: 'from-env\r\n' });
  const { fetch, requests } = scriptedFetch(either);
  await openai('m', { fetch }).respond(request());
  expect(requests[0]!.url).toBe('https://llm.example/v1/chat/completions');
  expect(requests[0]!.headers.get('authorization')).toBe('Bearer from-env');
});

it.each([undefined, 'https://llm.example/v1', 'http://10.example.com/v1'])('asks for a key for %s', (baseURL) => {
  const verify = () => openai('m', { baseURL }).verify!([]);
  expect(verify).toThrow(ConfigError);
  expect(verify).toThrow(/set OPENAI_API_KEY/i);
});

it("does not send the environment's key to a host that only the code names", () => {
  process.env.OPENAI_API_KEY = 'for-openai';
  const model = openai('m', { baseURL: 'https://llm.example/v1', apiKey: process.env.OTHER_OPENAI_KEY });
  expect(() => model.verify!([])).toThrow('no API key for llm.example');
});

it.each(['localhost:8080', '127.0.0.1', '[::1]:1', '192.168.1.20', 'ollama:11434', 'host.docker.internal'])(
  'needs no key for %s',
  (host) => expect(() => openai('m', { baseURL: `http://${host}/v1` }).verify!([])).not.toThrow(),
);

it.each([
  [() => openai('m', { api: 'chat', apiKey: 'key' }).verify!([webSearch()]), 'web_search needs the Responses API'],
  [() => openai('m', { baseURL: 'localhost:8080' }).verify!([]), 'must start with http://'],
  [() => openai('m', { api: 'completions' as never }).verify!([]), "Use 'responses' or 'chat'"],
  [() => openai('m', { client: {} as never, timeout: 5 }).verify!([]), 'both client and timeout'],
  [() => openai({ apiKey: 'key' } as never), "model's name first"],
])('refuses a wrong set-up (%#)', (setUp, words) => {
  expect(setUp).toThrow(ConfigError);
  expect(setUp).toThrow(words);
});

it('refuses more tools than Chat Completions takes, before sending', async () => {
  const { ask, requests } = scripted({}, either);
  const tools = Array.from({ length: 129 }, (_, index) => tool(`t${index}`));
  await expect(ask({ tools })).rejects.toThrow('at most 128 tools');
  expect(requests).toEqual([]);
});

it('shows no key when it is logged', async () => {
  const { model, ask } = scripted({ apiKey: 'very-private-key' }, either);
  await ask();
  expect(inspect(model, { depth: null, showHidden: true, getters: true })).not.toContain('very-private-key');
});

onBothClients((client) => {
  it('uses a ready client with its headers and retries', async () => {
    const { fetch, requests } = scriptedFetch(failing(503, 'busy', { 'retry-after-ms': '1' }), either);
    const ready = new (client().OpenAI)({ apiKey: 'key', fetch, defaultHeaders: { 'x-team': 'a' } });
    await openai('m', { client: ready }).respond(request());
    expect(requests.map(({ url, headers }) => [url, headers.get('x-team')])).toEqual(
      Array(2).fill(['https://api.openai.com/v1/responses', 'a']),
    );
  });

  it.each([
    [{ apiKey: 'key' }, 'my-model', ['key', null]],
    [{ deployment: 'chosen', azureADTokenProvider: async () => 'token' }, 'chosen', [null, 'Bearer token']],
  ])("routes and signs through Azure's client (%#)", async (options, deployment, auth) => {
    const { fetch, requests } = scriptedFetch(either);
    const endpoint = 'https://shop.openai.azure.com';
    const azure = new (client().AzureOpenAI)({ ...options, endpoint, apiVersion: '2024-10-21', fetch });
    await openai('my-model', { client: azure }).respond(request({ settings: { maxOutputTokens: 5 } }));
    const { url, headers, body } = requests[0]!;
    expect(url).toBe(`${endpoint}/openai/deployments/${deployment}/chat/completions?api-version=2024-10-21`);
    expect([headers.get('api-key'), headers.get('authorization')]).toEqual(auth);
    expect([headers.get('content-type'), body.max_completion_tokens]).toEqual(['application/json', 5]);
  });
});

test('refuses a misspelt baseURL, which would send the request to OpenAI', () => {
  expect(() => openai('m', { baseUrl: 'http://127.0.0.1:9/v1' } as never)).toThrow('no option baseUrl');
});
