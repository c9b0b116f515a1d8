import { Agent, BaseAgent, ConfigError, webSearch } from 'toolhand';
import { response, scripted } from '../openai/server';
import { setUp } from '../support/run';

@Agent({ tools: [webSearch()] })
class Reporter extends BaseAgent {}

test("a hosted tool's calls and citations are in the events", async () => {
  const citation = {
    type: 'url_citation',
    url: 'https://example.com/',
    title: 'Example',
    start_index: 0,
    end_index: 4,
  };
  const { model, requests } = scripted(
    { api: 'responses' },
    response([
      { type: 'web_search_call', id: 'ws_1', status: 'completed' },
      {
        type: 'message',
        role: 'assistant',
        content: [{ type: 'output_text', text: 'Rain.', annotations: [citation] }],
      },
    ]),
  );
  const { runner, ofType } = setUp([], { model });
  expect((await runner.run(Reporter, 'Weather?')).finalOutput).toBe('Rain.');
  expect(requests[0]!.body.tools).toEqual([{ type: 'web_search' }]);
  expect(ofType('model_replied')).toMatchObject([
    { hostedCalls: [{ type: 'web_search' }], citations: [{ url: citation.url }] },
  ]);
});

test('a hosted tool on Chat Completions fails before any request', async () => {
  const { model, requests } = scripted({ api: 'chat' });
  await expect(setUp([], { model }).runner.run(Reporter, 'Weather?')).rejects.toBeInstanceOf(ConfigError);
  expect(requests).toEqual([]);
});
