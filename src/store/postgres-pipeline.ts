import type * as Pg from 'pg';
import type { Query, Result } from './database';

/** An error of the server's, with the index of the statement that caused it. */
export type PipelineError = Error & { readonly statement: number };

interface Field {
  readonly name: string;
  readonly dataTypeID: number;
}

/** Type ids of `bigint`, `smallint`, `integer` and `double precision`. A pipeline reads only these and text. */
const NUMBERS = new Set([20, 21, 23, 701]);

/**
 * Sends statements in one round trip. After an error the server skips the rest. Values stay parameters, so none reaches
 * the server's log. `pg` has no API for this, so it is a custom query object that writes the wire protocol.
 */
export function pipeline(client: Pg.PoolClient, queries: readonly Query[]): Promise<Result[]> {
  if (!queries.length) return Promise.resolve([]);
  return new Promise((resolve, reject) => {
    const results: Result[] = [];
    let fields: readonly Field[] = [];
    let rows: object[] = [];
    const query = {
      // `pg` wraps this to apply its timeout.
      callback: (error?: Error): void =>
        error ? reject(Object.assign(error, { statement: results.length })) : resolve(results),
      submit(connection: Pg.Connection): void {
        connection.stream.cork();
        for (const { text, values } of queries) {
          connection.parse({ name: '', text, types: [] }, true);
          connection.bind({ values: values.map((value) => (value === null ? null : String(value))) }, true);
          connection.describe({ type: 'P' }, true);
          connection.execute({}, true);
        }
        connection.sync();
        connection.stream.uncork();
      },
      handleRowDescription: (message: { fields: Field[] }): void => void (fields = message.fields),
      handleDataRow({ fields: values }: { fields: (string | null)[] }): void {
        const read = ({ name, dataTypeID }: Field, index: number): [string, unknown] => {
          const value = values[index];
          return [name, value !== null && NUMBERS.has(dataTypeID) ? Number(value) : value];
        };
        rows.push(Object.fromEntries(fields.map(read)));
      },
      handleCommandComplete({ text }: { text: string }): void {
        results.push({ rows, count: Number(/\d+$/.exec(text)?.[0] ?? 0) });
        rows = [];
      },
      handleError: (error: Error): void => query.callback(error),
      handleReadyForQuery: (): void => query.callback(),
    };
    client.query(query);
  });
}
