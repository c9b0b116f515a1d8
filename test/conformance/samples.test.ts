import { type ScriptedModel, scriptedModel } from 'toolhand/testing';
import { modelRequestProblems } from './request-checker';

const mockRun: { work?: () => Promise<void>; model?: ScriptedModel } = {};
const mockModel = scriptedModel;

jest.mock('../../src/store/open', () => ({
  openStore: () => jest.requireActual('../../src/store/open').openStore(':memory:'),
}));
jest.mock('../../samples/support/demo', () => ({
  main: (_: unknown, work: () => Promise<void>) => (mockRun.work = work),
  modelOr: (script: []) => (mockRun.model = mockModel(script)),
  promptsOr: (...prompts: string[]) => prompts,
  show: (stream: { result: unknown }) => stream.result,
}));

beforeAll(() => void jest.spyOn(console, 'log').mockImplementation());

test.each(['task-manager', 'shop', 'subclassing', 'memory', 'ticket-report', 'support-desk', 'mcp'])(
  'every request of %s is valid on both APIs',
  async (name) => {
    require(`../../samples/${name}`);
    await mockRun.work!();
    const { requests } = mockRun.model!;
    expect(requests.length).toBeGreaterThan(1);
    expect((await Promise.all(requests.map(modelRequestProblems))).flat()).toEqual([]);
  },
);
