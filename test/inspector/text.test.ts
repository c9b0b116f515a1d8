import fc from 'fast-check';
import { jsonText } from '../../src/inspector/json-text';
import { argumentsOf, fieldsOf, valuesOf } from '../../src/inspector/page/fields';
import { visible } from '../../src/inspector/visible';

const seeded = { seed: 6 };
const anyText = fc.string({
  unit: fc.oneof(fc.integer({ min: 0, max: 0xa0 }), fc.integer({ min: 0x2020, max: 0x2070 })).map(String.fromCharCode),
});

describe('visible', () => {
  it('leaves no character that commands a terminal', () => {
    const property = fc.property(
      anyText,
      (text) => !/[\p{Cc}\u202a-\u202e\u2066-\u2069]/u.test(visible(text).replace(/[\t\n]/g, '')),
    );
    fc.assert(property, seeded);
  });

  it('keeps the meaning of JSON', () => {
    fc.assert(
      fc.property(anyText, (text) => JSON.parse(visible(JSON.stringify(text))) === text),
      seeded,
    );
  });

  it('leaves ordinary text alone', () => {
    expect(visible('Café\tשלום 👩‍💻\n')).toBe('Café\tשלום 👩‍💻\n');
  });
});

describe('jsonText', () => {
  it('changes only white space, at any width', () => {
    const property = fc.property(fc.jsonValue(), fc.nat(120), (value, width) => {
      expect(JSON.stringify(JSON.parse(jsonText(value, { width })))).toBe(JSON.stringify(value));
    });
    fc.assert(property, seeded);
  });
});

describe("a tool's form", () => {
  const properties = {
    name: { type: 'string' },
    note: { type: 'string' },
    id: { type: 'integer' },
    tags: { type: 'array' },
  };
  const fields = fieldsOf({ properties, required: ['name'] });
  const typed = (values: Record<string, string>) => argumentsOf(fields, new Map(Object.entries(values)));

  it('leaves out empty fields, apart from a required string', () => {
    expect(typed({})).toBe('{"name":""}');
  });

  it('keeps what was typed, for the tool to judge', () => {
    expect(typed({ name: '42', id: '9007199254740993' })).toBe('{"name":"42","id":9007199254740993}');
  });

  it.each(['.5', '-.5', '+5', '5.', '007', '0', '0.50', '1.e3'])('reads %s as the number that it is', (id) => {
    expect(JSON.parse(typed({ id })).id).toBe(Number(id));
  });

  it('does not send a choice that the tool no longer offers', () => {
    const sizes = fieldsOf({ properties: { size: { $ref: '#/$defs/Size' } }, $defs: { Size: { enum: ['S', 'M'] } } });
    expect(['"M"', '"L"'].map((size) => argumentsOf(sizes, new Map([['size', size]])))).toEqual(['{"size":"M"}', '{}']);
  });

  it('refuses what is not JSON, rather than send it as a string', () => {
    expect(() => typed({ tags: '[], "admin": true' })).toThrow('tags is not valid JSON');
    expect(() => typed({ id: '12a' })).toThrow('id is not a number');
  });

  it('goes from JSON to the form and back with no change, or refuses to go', () => {
    const member = fc.oneof(fc.string(), fc.jsonValue({ maxDepth: 1 }));
    const given = fc.record({ name: fc.string(), note: member, id: member, tags: member }, { requiredKeys: ['name'] });
    const property = fc.property(given, (value) => {
      const json = JSON.stringify(value);
      if (value.note === undefined || (value.note && typeof value.note === 'string'))
        expect(argumentsOf(fields, valuesOf(fields, json))).toBe(json);
      else expect(() => valuesOf(fields, json)).toThrow('cannot hold this note');
    });
    fc.assert(property, seeded);
    expect(() => valuesOf(fields, '{"id": 9007199254740993}')).toThrow('would round');
    expect(() => valuesOf(fields, '{"other": 1}')).toThrow('cannot hold this other');
  });
});
