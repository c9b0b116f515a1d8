import { Agent, BaseAgent, defineTool, Runner, Tool, Toolset } from 'toolhand';
import { call, scriptedModel, type ScriptedModel } from 'toolhand/testing';
import { setUp } from '../support/run';

/** Weather and travel. */
@Toolset({ deferred: true })
class Rare {
  /** Forecast the rain in a city. */
  @Tool() forecast(city: string) {
    return `Rain in ${city}.`;
  }
  /** Book a train. */
  @Tool() book() {}
  /** Make it rain. */
  @Tool({ enabled: () => false }) seedClouds() {}
}
@Agent({ toolsets: [Rare] })
class Guide extends BaseAgent {}

const offered = (model: ScriptedModel) => model.requests.map(({ tools }) => tools.map(({ name }) => name).join());

test('keeps deferred tools out until they are found, then for the session', async () => {
  const { runner, model, results } = setUp([
    call('searchTools', { query: 'rain' }),
    call('forecast', { city: 'Oslo' }),
    'a',
    'b',
    'c',
  ]);
  await runner.run(Guide, 'go', { session: { id: 's' } });
  expect(results()).toEqual(['You can now call: forecast.', 'Rain in Oslo.']);
  await runner.run(Guide, 'go', { session: { id: 's' } });
  await runner.run(Guide, 'go', { session: { id: 'other' } });
  expect(offered(model)).toEqual(['searchTools', ...Array(3).fill('searchTools,forecast'), 'searchTools']);
  expect(model.requests[0]!.tools[0]!.description).toContain('Weather and travel.');
});

test("uses the app's own ranking", async () => {
  const { runner, model } = setUp([call('searchTools', { query: 'rain' }), 'ok'], {
    searchTools: async (tools) => tools.slice(-1),
  });
  await runner.run(Guide, 'go');
  expect(offered(model)[1]).toBe('searchTools,book');
});

test("turns itself on past the model's limit, and stays within it", async () => {
  const tools = Array.from({ length: 40 }, (_, n) =>
    defineTool({ name: `t${n}`, description: ['apples', 'bricks', 'clouds'][n % 3]!, execute: () => n }),
  );
  @Agent({ tools })
  class Crowded extends BaseAgent {}
  const model = scriptedModel([...['apples', 'bricks', 'clouds'].map((query) => call('searchTools', { query })), 'ok']);
  await new Runner({ model: { ...model, maxTools: 12 } }).run(Crowded, 'go');
  expect(model.requests.map(({ tools }) => tools.length)).toEqual([1, 9, 11, 11]);
  expect(model.requests[3]!.tools.filter(({ description }) => description === 'clouds')).toHaveLength(8);
});
