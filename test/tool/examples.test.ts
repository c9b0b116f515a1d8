import { Agent, BaseAgent, type Integer, Runner, Tool, toolsOf, Toolset } from 'toolhand';
import { serve } from '../providers/servers';

@Toolset()
class Tickets {
  /**
   * Search the tickets.
   * @example { "query": "owner:me" }
   * @example <caption>With a limit</caption>
   * ```json
   * {
   *   "query": "costs $& more",
   *   "limit": 5
   * }
   * ```
   * @example tickets.search('open')
   * @example { query: 'open' }
   * @example "open"
   */
  @Tool()
  search(query: string, limit?: Integer): string {
    return `${query} ${limit}`;
  }
}

const DESCRIPTION = `Search the tickets.\nExamples of arguments:\n{ "query": "owner:me" }\n{ "query": "costs $& more", "limit": 5 }`;

it('shows the examples that are JSON, and leaves code alone', () => {
  expect(toolsOf(new Tickets())[0]!.description).toBe(DESCRIPTION);
});

it('keeps them in an override that has none of its own', () => {
  @Toolset()
  class Quiet extends Tickets {
    override search(query: string, limit?: Integer): string {
      return super.search(query, limit).trim();
    }
  }
  expect(toolsOf(new Quiet())[0]!.description).toBe(DESCRIPTION);
});

it('refuses an example that does not fit, or that fits only after a repair', () => {
  @Toolset()
  class Misnamed {
    /** Count. @example { "cuont": 5 } */
    @Tool() count(count: Integer): Integer {
      return count;
    }
  }
  @Toolset()
  class Quoted {
    /** Count. @example { "count": "5" } */
    @Tool() count(count: Integer): Integer {
      return count;
    }
  }
  expect(() => toolsOf(new Misnamed())).toThrow(/^Misnamed\.count has an @example that does not fit.*cuont/);
  expect(() => toolsOf(new Quoted())).toThrow('Write it as {"count":5}');
});

describe.each(['v3', 'v4'] as const)('through a provider of specification %s, with a mock server', (version) => {
  @Agent({ toolsets: [Tickets] })
  class Desk extends BaseAgent {}

  async function toolsSentTo(api: 'messages' | 'generate') {
    const { model, bodies } = serve(api, [{ text: 'Hi.' }], { version });
    await new Runner({ model, store: ':memory:' }).run(Desk, 'Hi');
    return bodies[0].tools;
  }

  it('Claude gets them as input examples', async () => {
    const input_examples = [{ query: 'owner:me' }, { query: 'costs $& more', limit: 5 }];
    expect(await toolsSentTo('messages')).toMatchObject([{ description: 'Search the tickets.', input_examples }]);
  });

  it('Gemini reads them in the description', async () => {
    expect(await toolsSentTo('generate')).toMatchObject([{ functionDeclarations: [{ description: DESCRIPTION }] }]);
  });
});
