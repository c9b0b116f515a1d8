import { inPython } from './in-python';
import { inToolhand } from './in-toolhand';
import type { Schemas } from './system';

const agents = inPython('in_openai_agents');
const adk = inPython('in_adk');

const SAME = 'primitives literals enumeration lists nested union tagged nullable recursive dated bounded'.split(' ');

interface Schema {
  [keyword: string]: unknown;
  properties?: Record<string, Schema>;
  anyOf?: Schema[];
}

/**
 * One spelling for each meaning: no titles, `const` as `enum`, a list of types as `anyOf`, and references followed
 * until they recur. With `open`, it also drops `additionalProperties: false`.
 */
function spell(tool: Schemas[string] | undefined, open = false): Schema {
  const { $defs, ...root } = tool!.parameters!;
  const walk = ({ title, $ref, const: only, ...schema }: Schema, inside: string[]): Schema => {
    if (typeof $ref === 'string') {
      const name = $ref.replace('#/$defs/', '');
      return inside.includes(name) ? { $ref } : walk({ ...($defs as Schemas)[name], ...schema }, [...inside, name]);
    }
    if (Array.isArray(schema.type))
      schema = { ...schema, type: undefined, anyOf: schema.type.map((type) => ({ type })) };
    if (open && schema.additionalProperties === false) delete schema.additionalProperties;
    const fields = Object.entries(schema.properties ?? {}).map(([name, field]) => [name, walk(field, inside)]);
    return {
      ...schema,
      ...(only !== undefined && { enum: [only] }),
      properties: schema.properties && Object.fromEntries(fields),
      items: schema.items && walk(schema.items as Schema, inside),
      anyOf: schema.anyOf?.map((member) => walk(member, inside)),
    };
  };
  return walk(root, []);
}

let plain: Record<'ours' | 'agents' | 'adk', Schemas>;
let strict: Record<'ours' | 'agents', Schemas>;

beforeAll(async () => {
  plain = { ours: await inToolhand.schemas(), agents: await agents.schemas(), adk: await adk.schemas() };
  strict = { ours: await inToolhand.schemas(true), agents: await agents.schemas(true) };
});

describe.each(['agents', 'adk'] as const)('plain schemas beside %s', (peer) => {
  it('cover the same signatures', () => expect(Object.keys(plain.ours)).toEqual(Object.keys(plain[peer])));

  it.each([...SAME, 'defaulted', 'record'])('agree on %s, but that only ours is closed', (name) => {
    const [ours, theirs] = [plain.ours[name]!, plain[peer][name]!];
    expect(spell(ours, true)).toEqual(spell(theirs));
    expect(ours.description).toBe(theirs.description);
    expect(ours.parameters!.additionalProperties).toBe(false);
  });

  it('differ on an optional argument, which only Python makes nullable', () => {
    const [ours, theirs] = [spell(plain.ours.optional), spell(plain[peer].optional)];
    expect([ours.required, theirs.required]).toEqual([['city'], ['city']]);
    expect(ours.properties!.zip).toEqual({ type: 'string' });
    expect(theirs.properties!.zip).toEqual({ anyOf: [{ type: 'string' }, { type: 'null' }], default: null });
  });

  it('differ on a lone object, whose fields only we take as the arguments', () => {
    expect(spell(plain[peer].lone).properties).toEqual({ line: spell(plain.ours.lone, true) });
  });
});

describe('plain schemas', () => {
  it('describe an argument as the Agents SDK does, while ADK leaves the text in the description', () => {
    expect(spell(plain.ours.documented, true)).toEqual(spell(plain.agents.documented));
    expect(plain.ours.documented!.description).toBe(plain.agents.documented!.description);
    expect(spell(plain.adk.documented).properties).toEqual({ sku: { type: 'string' } });
    expect(plain.adk.documented!.description).toContain('sku: Catalogue code');
  });

  it('are an empty object for no parameters, as in the Agents SDK, while ADK has none', () => {
    expect(spell(plain.ours.nothing, true)).toEqual(spell(plain.agents.nothing));
    expect(plain.adk.nothing!.parameters).toBeNull();
  });
});

describe('strict schemas beside the Agents SDK', () => {
  it.each([...SAME, 'nothing', 'documented', 'optional'])('agree on %s', (name) => {
    expect(spell(strict.ours[name])).toEqual(spell(strict.agents[name]));
    expect(strict.ours[name]).toMatchObject({ strict: true });
  });

  it('differ on a default, which only we let the model ask for with null', () => {
    const [ours, theirs] = [spell(strict.ours.defaulted), spell(strict.agents.defaulted)];
    expect(ours.required).toEqual(theirs.required);
    expect(ours.properties!.limit).toEqual({
      anyOf: [{ type: 'integer' }, { type: 'null' }],
      description: 'default: 10',
    });
    expect(theirs.properties!.limit).toEqual({ type: 'integer', default: 10 });
  });

  it('differ on a map, which is an error there and a tool without strict mode here', () => {
    expect(strict.agents.record).toEqual({ error: 'UserError' });
    expect(strict.ours.record).toMatchObject({ strict: false, parameters: plain.ours.record!.parameters });
  });
});
