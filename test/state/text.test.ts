import fc from 'fast-check';
import { encode } from 'iconv-lite';
import { RunArtifacts } from '../../src/state/artifacts';

const newArtifacts = () => new RunArtifacts({ store: undefined, logId: undefined });
const WESTERN = 'item;price\r\nCafé “crème”;3,50 €\r\n';
/** Mostly numbers, as an export is. */
const ledger = (...names: string[]) =>
  Array.from(
    { length: 300 },
    (_, n) => `${n};2026-01-${n % 28};${n * 37.5};${n % 3 ? '' : names[(n / 3) % names.length]}\n`,
  ).join('');

it.each<[string, string, string?]>([
  ['utf8', `\ufeff${WESTERN}`],
  ['utf16le', `\ufeff${WESTERN}`],
  ['utf16be', `\ufeff${WESTERN}`],
  ['utf16le', WESTERN],
  ['win1252', WESTERN],
  ...['£5', 'Zoë', 'Søren', '20°C', 'Müller', 'São Paulo', 'Peña', 'café', '–', 'ÉTÉ', 'Größe'].map(
    (cell): [string, string] => ['win1252', `id,note\n1,${cell}\n`],
  ),
  ['win1252', `${'1,2\n'.repeat(200_000)}Zoë,3\n`],
  ...['Zoë', '£5', 'café', 'Größe'].map((cell): [string, string] => ['win1252', `${'1,2\n'.repeat(60)}${cell},3\n`]),
  ['win1251', 'имя,город\nИван,Москва\n'],
  ['shiftjis', '名前,都市\n田中,東京\n'],
  ['win1250', 'imię,miasto\nŁukasz,Łódź\n', 'text/csv; charset=windows-1250'],
  ['win1250', 'city\r\nŁódź\r\nGdańsk\r\n'],
  ['win1250', 'jméno,město\nJiří,Plzeň\n'],
  ['shiftjis', 'id,name\r\n1,山田\r\n'],
  ['win1253', 'όνομα,πόλη\nΓιώργος,Αθήνα\n'],
  ['win1255', 'שם,עיר\nדוד,ירושלים\n'],
  ['win1256', 'الاسم,المدينة\nمحمد,القاهرة\n'],
  ['cp874', 'ชื่อ,เมือง\nสมชาย,กรุงเทพ\n'],
  ['big5', '姓名,城市\n陳大文,臺北市\n'],
  ['gbk', '姓名,城市\n张伟,北京\n'],
  ['cp949', '이름,도시\n김철수,서울\n'],
  ['eucjp', '名前,都市\n田中さん,東京\n'],
  ['win1250', ledger('Łukasz Żółć', 'Łódź', 'Gdańsk', 'Małgorzata')],
  ['win1251', ledger('Иван', 'Москва')],
  ['shiftjis', ledger('山田さん', '東京の支店', '佐藤', '送料')],
  ['win1252', ledger('Müller', 'Peña', '£5', 'Søren')],
  ['utf16le', '名前東京', 'text/csv; charset=utf-16le'],
  ['win1252', WESTERN, 'text/csv; charset=utf-8'],
])('reads a file in %s (case %#)', async (encoding, text, mimeType = undefined) => {
  const artifacts = newArtifacts();
  await artifacts.save('a.csv', encode(text, encoding), mimeType);
  const expected = text.replace('\ufeff', '');
  expect((await artifacts.load('a.csv'))!.text().slice(-100)).toBe(expected.slice(-100));
  expect(await artifacts.readText('a.csv', Math.max(expected.length - 9, 0), 50)).toMatchObject({
    text: expected.slice(-9),
    size: expected.length,
  });
});

it.each([
  ['utf8', 'aé€😀\ufeff'],
  ['utf16', 'a😀😀😀\ufeff'],
  ['shiftjis', '田中さんは東京に住んでいます。a'],
])('gives any slice of a long file in %s as the whole text has it', async (encoding, unit) => {
  const text = unit.repeat(50_000);
  const artifacts = newArtifacts();
  await artifacts.save('a.txt', encode(text, encoding));
  const agrees = async (offset: number) => {
    const { text: part = '', size } = (await artifacts.readText('a.txt', offset, 90_000))!;
    return size === text.length && part.length >= Math.min(89_999, size - offset) && text.startsWith(part, offset);
  };
  await fc.assert(fc.asyncProperty(fc.nat(text.length + 5), agrees), { seed: 1, numRuns: 25 });
});

it.each([10, 400_000])('finds no text in %i bytes of a picture', async (size) => {
  const artifacts = newArtifacts();
  await artifacts.save('a.png', Buffer.concat([Buffer.from('89504e470d0a1a0a', 'hex'), Buffer.alloc(size)]));
  expect((await artifacts.readText('a.png', 0, 10))!.text).toBeUndefined();
});

it("says which charset a file's text is read in, and whether that is a guess", async () => {
  const artifacts = newArtifacts();
  await artifacts.save('plain.csv', WESTERN);
  await artifacts.save('old.csv', encode(WESTERN, 'win1252'));
  await artifacts.save('binary', Buffer.from([0, 1, 2, 0, 255, 0, 0, 3]));
  const files = await Promise.all(['plain.csv', 'old.csv', 'binary'].map((name) => artifacts.load(name)));
  expect(files.map((file) => file!.charset())).toEqual([
    { name: 'utf-8', isGuess: false },
    { name: 'windows-1252', isGuess: true },
    undefined,
  ]);
});
