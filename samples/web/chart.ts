import { crc32, deflateSync } from 'node:zlib';

const [SLOT, GAP, HEIGHT] = [140, 28, 180];
const [CLEAR, BAR, TALLEST] = [
  [0, 0, 0, 0],
  [150, 200, 184, 255],
  [23, 122, 99, 255],
] as const;

/** A PNG, since that is a kind of picture that models can look at too. */
export function barChart(values: readonly number[]): Buffer {
  const top = Math.max(...values);
  const width = SLOT * values.length;
  const pixel = (x: number, y: number): readonly number[] => {
    const value = values[Math.floor(x / SLOT)]!;
    const isInside = x % SLOT >= GAP && x % SLOT < SLOT - GAP && HEIGHT - y <= (value / top) * HEIGHT;
    return !isInside ? CLEAR : value === top ? TALLEST : BAR;
  };
  const row = (y: number): Buffer => Buffer.from([0, ...Array.from({ length: width }, (_, x) => pixel(x, y)).flat()]);
  return Buffer.concat([
    Buffer.from('\x89PNG\r\n\x1a\n', 'latin1'),
    chunk('IHDR', Buffer.concat([word(width), word(HEIGHT), Buffer.from([8, 6, 0, 0, 0])])),
    chunk('IDAT', deflateSync(Buffer.concat(Array.from({ length: HEIGHT }, (_, y) => row(y))))),
    chunk('IEND', Buffer.alloc(0)),
  ]);
}

function chunk(type: string, data: Buffer): Buffer {
  const body = Buffer.concat([Buffer.from(type), data]);
  return Buffer.concat([word(data.length), body, word(crc32(body))]);
}

function word(value: number): Buffer {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(value);
  return bytes;
}
