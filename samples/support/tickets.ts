import { parse } from 'csv-parse/sync';
import { ToolError } from 'toolhand';

const COLUMNS = ['id', 'quarter', 'category', 'hours'];

export interface Ticket {
  id: string;
  quarter: string;
  category: string;
  hours: number;
}

/** Reads a ticket export as spreadsheets save it. Whatever could be misread is an error that names the row. */
export function parseTickets(text: string): Ticket[] {
  const read = (delimiter: string): string[][] =>
    parse(text, {
      delimiter,
      record_delimiter: ['\r\n', '\n', '\r'],
      trim: true,
      relax_column_count: true,
      relax_quotes: true,
      skip_records_with_empty_values: true,
    });
  for (const delimiter of [',', ';', '\t']) {
    const rows = attempt(() => read(delimiter));
    const top = rows.findIndex((row) => COLUMNS.every((name) => row.some((cell) => cell.toLowerCase() === name)));
    if (top >= 0) return rows.slice(top + 1).flatMap((row) => ticketOf(rows[top]!, row) ?? []);
  }
  throw new ToolError(`The file must be CSV with the columns ${COLUMNS.join(', ')}.`);
}

function attempt(read: () => string[][]): string[][] {
  try {
    return read();
  } catch {
    return [];
  }
}

/** Gives nothing for a row of totals, which would count each hour twice. */
function ticketOf(header: string[], row: string[]): Ticket | undefined {
  const [id = '', quarter, category, hours = ''] = COLUMNS.map(
    (name) => row[header.findIndex((cell) => cell.toLowerCase() === name)],
  );
  const isTotal = (cell = ''): boolean => /(^|\s)((sub)?totals?|sum):?$/i.test(cell);
  if (isTotal(id) || ((!id || !quarter || !category) && row.some(isTotal))) return undefined;
  const fault = (what: string): ToolError =>
    new ToolError(`The row "${row.join(' | ')}" ${what}. Ask for a corrected file.`);
  if (!quarter || !category || row.slice(header.length).some(Boolean)) throw fault('does not fit the header');
  if (row.some((cell) => cell.includes('\ufffd'))) throw fault('is not UTF-8');
  if (!/^(\d+([.,]\d+)?|[.,]\d+)(e[+-]?\d+)?$/i.test(hours)) throw fault('has no plain number of hours');
  if (/^[1-9]\d{0,2},\d{3}$/.test(hours)) throw fault('may have a thousands separator in its hours');
  return { id, quarter, category, hours: Number(hours.replace(',', '.')) };
}
