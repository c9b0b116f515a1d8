import { Transform } from 'class-transformer';
import { IsInt, MaxLength, Min } from 'class-validator';
import { type Integer, Tool, Toolset, toolsOf } from 'toolhand';

class Product {
  @Transform(({ value }) => (value as string).trim()) @MaxLength(3) sku!: string;
  @IsInt() @Min(1) count: number = 1;
  note?: string;
}

interface Folder {
  name: string;
  children: Folder[];
}

@Toolset()
class Recorder {
  received: unknown;

  @Tool() create(product: Product) {
    this.received = product;
  }

  @Tool() update(id: bigint, patch: Partial<Product>) {
    this.received = [id, patch];
  }

  @Tool() pick(products: Omit<Product, 'note'>[]) {
    this.received = products;
  }

  @Tool() list(note: string | null, limit: Integer = 20, tag?: string) {
    this.received = [note, limit, tag];
  }

  @Tool() save(folder: Folder) {
    this.received = folder;
  }
}

/** What reached the method, or else what the model was told. */
async function call(name: string, json: string) {
  const recorder = new Recorder();
  const output = await toolsOf(recorder)
    .find((tool) => tool.name === name)!
    .invoke(json);
  return recorder.received ?? output;
}

describe('a real signature', () => {
  it('gets an instance with nothing for an omitted field', async () => {
    const product = await call('create', '{"sku":" MUG "}');
    expect(product).toBeInstanceOf(Product);
    expect({ ...(product as Product) }).toStrictEqual({ sku: 'MUG', count: 1 });
  });

  it('gets a patch with its rules and transforms, and no defaults', async () => {
    expect(await call('update', '{"id":9007199254740993,"patch":{"sku":" MUG ","count":null}}')).toStrictEqual([
      9007199254740993n,
      { sku: 'MUG' },
    ]);
    expect(await call('update', '{"id":"1","patch":{"count":0}}')).toContain(
      'patch.count: count must not be less than 1',
    );
  });

  it('gets the defaults and rules that Omit keeps', async () => {
    expect(await call('pick', '{"products":[{"sku":"MUG"}]}')).toStrictEqual([{ sku: 'MUG', count: 1 }]);
    expect(await call('pick', '{"products":[{"sku":"TEAPOT"}]}')).toContain('products[0].sku');
  });

  it('gets null, the default and undefined from three nulls', async () => {
    expect(await call('list', '{"note":null,"limit":null,"tag":null}')).toStrictEqual([null, 20, undefined]);
  });

  it('gets a recursive value whole', async () => {
    const folder = { name: 'a', children: [{ name: 'b', children: [{ name: 'c', children: [] }] }] };
    expect(await call('save', JSON.stringify(folder))).toEqual(folder);
  });
});
