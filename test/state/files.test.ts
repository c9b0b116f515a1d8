import { deflateRawSync } from 'node:zlib';
import { encode } from 'iconv-lite';
import { Agent, BaseAgent, file, image, type Part, Tool, Toolset } from 'toolhand';
import { call } from 'toolhand/testing';
import { uploadOf } from '../../src/http/uploads';
import { barrier, setUp } from '../support/run';

const PNG = Buffer.from('iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJ', 'base64');
const PDF = Buffer.from('%PDF-1.4\n1 0 obj\n');
const WORKBOOK = Buffer.concat([Buffer.from('504b03041400000008000000', 'hex'), deflateRawSync('<Types/>')]);
const dataUrl = (type: string, data: Buffer) => `data:${type};base64,${data.toString('base64')}`;

@Agent()
class Reader extends BaseAgent {}

/** What the model reads of an upload, and the artifact that a tool would load. */
async function upload(name: string, data: Buffer | string, mimeType?: string, readArguments = {}) {
  const { runner } = setUp([call('readArtifact', { name, ...readArguments }), 'Read.']);
  const { calls, artifacts } = await runner.run(Reader, 'Read it', { files: [{ name, data, mimeType }] });
  return { output: calls[0]!.output, artifact: (await artifacts.load(name))! };
}

describe('the bytes say what a file is', () => {
  test.each([
    ['dot.jpg', 'image/jpeg', PNG, 'image/png'],
    ['IMG.HEIC', undefined, PNG, 'image/png'],
    ['scan', '', PDF, 'application/pdf'],
    ['scan.txt', 'application/octet-stream', PDF, 'application/pdf'],
    ['late.pdf', undefined, Buffer.concat([Buffer.from('\r\n'), PDF]), 'application/pdf'],
    ['error.pdf', undefined, Buffer.from('<h1>Not found</h1>'), 'text/plain'],
    ['stock.csv', 'text/csv', WORKBOOK, 'application/zip'],
    ['cars.csv', undefined, Buffer.from('BMW,MZ\n'), 'text/csv'],
  ])('%s labelled %p', async (name, label, data, type) => {
    expect((await upload(name, data, label)).artifact.mimeType).toBe(type);
    expect(file(data, name, label).mimeType).toBe(type);
    expect(uploadOf({ name, mimeType: label, url: dataUrl('', data) }).mimeType).toBe(type);
  });

  test("in a message's parts too", async () => {
    const { runner, model } = setUp(['Seen.']);
    const content: Part[] = [
      { type: 'image', url: dataUrl('image/jpeg', PNG) },
      { type: 'file', name: 'scan', url: dataUrl('', PDF) },
    ];
    await runner.run(Reader, [{ role: 'user', content }]);
    expect(model.requests[0]!.items[0]!.content).toMatchObject([
      { url: dataUrl('image/png', PNG) },
      { url: dataUrl('application/pdf', PDF) },
    ]);
  });

  test('image() goes by the bytes, and refuses a path that happens to be base64', () => {
    expect(image(PNG, 'image/jpeg').mimeType).toBe('image/png');
    expect(() => image('charts/sales', 'image/png')).toThrow('not a path');
    expect(() => image(PDF, 'image/png')).toThrow('application/pdf');
  });

  test.each([
    ['stock.csv', WORKBOOK, undefined],
    ['stock.xlsx', WORKBOOK, undefined],
    ['stock.csv', WORKBOOK, 'text/csv; charset=windows-1252'],
    ['stock.csv', WORKBOOK, 'text/csv; charset=utf-16le'],
  ])('binary is never read as text (case %#)', async (name, data, label) => {
    const { output, artifact } = await upload(name, data, label);
    expect(output).toContain('not text');
    expect(() => artifact.text()).toThrow(`${name} is not text`);
    expect(() => artifact.text('latin1')).toThrow(`${name} is not text`);
  });
});

describe('charsets', () => {
  const GREEK = 'όνομα,πόλη\n';

  test.each([1, 40_000])('a guess is announced, and another can be named, in %i lines', async (lines) => {
    const data = encode(GREEK.repeat(lines), 'windows-1253');
    const { output, artifact } = await upload('a.csv', data);
    expect(output).toContain('The charset was guessed');
    expect(artifact.text('windows-1253')).toBe(GREEK.repeat(lines));
    const named = await upload('a.csv', data, undefined, { charset: 'windows-1253' });
    expect(named.output).toMatch(/^όνομα,πόλη\n[^]*\[(End|Continues)[^\n]*$/);
  });

  test('one that does not exist is refused', async () => {
    const { output, artifact } = await upload('a.csv', 'a,b', undefined, { charset: 'elvish' });
    expect(output).toContain('no such charset');
    expect(() => artifact.text('elvish')).toThrow('no charset elvish');
  });

  test("a browser's holds, in the type or in the URL", async () => {
    const [type, data] = ['text/csv;charset=windows-1253', encode(GREEK, 'windows-1253')];
    for (const sent of [
      { mimeType: type, url: dataUrl('', data) },
      { mimeType: 'text/csv', url: dataUrl(type, data) },
    ]) {
      const { mimeType } = uploadOf({ name: 'a.csv', ...sent });
      expect((await upload('a.csv', data, mimeType)).output).toBe(`${GREEK}\n[End, at 11 characters.]`);
    }
  });

  test.each([GREEK, `\0\0${GREEK}`])('a string comes back as it was saved, whatever its label', async (text) => {
    expect((await upload('a.csv', text, 'text/csv; charset=windows-1250')).artifact.text()).toBe(text);
  });

  test.each(['Zürich\n', 'Málaga,札幌\n'.repeat(30_000)])(
    'one stray byte spoils one character (case %#)',
    async (good) => {
      const { output, artifact } = await upload('a.csv', Buffer.concat([Buffer.from(good), Buffer.of(0x92, 0x73)]));
      expect(artifact.text()).toBe(`${good}\ufffds`);
      expect(output!.slice(0, 7)).toBe(good.slice(0, 7));
    },
  );
});

test('overlapping calls that return one file name all keep their files', async () => {
  const together = barrier(3);
  @Toolset()
  class Reports {
    @Tool({ readOnly: true }) async sales(region: string) {
      await together();
      return file(region, 'report.csv');
    }
  }
  @Agent({ toolsets: [Reports] })
  class Analyst extends BaseAgent {}

  const regions = ['north', 'south', 'east'];
  const { runner } = setUp([regions.map((region) => call('sales', { region })), 'Done.']);
  const { calls, artifacts } = await runner.run(Analyst, 'Compare', { session: { id: 's' } });
  const names = calls.map(({ output }) => output!.match(/report[\w-]*\.csv/g)!.at(-1)!);
  expect(await Promise.all(names.map(async (name) => (await artifacts.load(name))!.text()))).toEqual(regions);
});

test('a script gets each of two files with one name under the name that it was saved as', async () => {
  @Toolset()
  class Reports {
    @Tool() sales() {
      return { files: ['north', 'south'].map((region) => file(region, 'report.csv')) };
    }
  }
  @Agent({ toolsets: [Reports], scripts: true })
  class Analyst extends BaseAgent {}

  const { runner } = setUp([call('runScript', { code: 'return (await tools.sales()).files' }), 'Done.']);
  const { calls, artifacts } = await runner.run(Analyst, 'Compare', { session: { id: 's' } });
  const names = calls[0]!.output!.match(/report[\w-]*\.csv/g)!;
  expect(await Promise.all(names.map(async (name) => (await artifacts.load(name))!.text()))).toEqual([
    'north',
    'south',
  ]);
});
