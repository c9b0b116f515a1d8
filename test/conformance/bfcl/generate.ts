import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Meaning } from './meaning';

export interface Source {
  readonly name: string;
  readonly description: string;
  readonly meaning: Meaning;
}

/** A generated toolset. Its one tool keeps the arguments that reached it. */
export type Recorder = new () => { received?: unknown };

const TOOLSETS_PER_FILE = 200;
const RESERVED =
  /^(?:class|default|function|case|in|new|return|import|export|package|interface|public|private|static|var|arguments|eval)$/;

export const toolNameOf = (name: string): string => name.replaceAll('.', '_');

/** Writes a project with one toolset for each source, as a user would write it, and gives the paths of its files. */
export function writeProject(folder: string, sources: readonly Source[]): string[] {
  mkdirSync(join(folder, 'node_modules'));
  symlinkSync(join(__dirname, '../../..'), join(folder, 'node_modules/toolhand'), 'junction');
  writeFileSync(join(folder, 'tsconfig.json'), '{ "extends": "toolhand/tsconfig.base.json" }');
  return Array.from({ length: Math.ceil(sources.length / TOOLSETS_PER_FILE) }, (_, index) => {
    const file = join(folder, `toolsets-${index}.ts`);
    writeFileSync(file, new Printer().file(sources.slice(index * TOOLSETS_PER_FILE, (index + 1) * TOOLSETS_PER_FILE)));
    return file;
  });
}

function comment(...lines: (string | false | undefined)[]): string {
  const text = lines.filter(Boolean).join('\n').replaceAll('\n', '\n * ');
  return text && `/**\n * ${text}\n */\n`;
}

const tagsOf = ({ format, maximum }: Meaning) => [
  format && `@format ${format}`,
  maximum !== undefined && `@maximum ${maximum}`,
];

class Printer {
  private readonly declarations: string[] = [];

  file(sources: readonly Source[]): string {
    const toolsets = sources.map(
      (source, index) => `@Toolset()\nclass Tools${index} {\nreceived?: unknown;\n${this.method(source)}\n}`,
    );
    const list = `export const toolsets = [${sources.map((_, index) => `Tools${index}`).join(', ')}];`;
    return [`import { type Integer, Tool, Toolset } from 'toolhand';`, ...this.declarations, ...toolsets, list].join(
      '\n\n',
    );
  }

  private method({ name, description, meaning }: Source): string {
    const required = (key: string) => Number(meaning.required!.includes(key));
    const fields = Object.entries(meaning.properties!).sort(([a], [b]) => required(b) - required(a));
    // A lone object parameter would stand for the arguments themselves.
    const lone = fields.length === 1 && fields[0]![1].properties;
    if (lone || fields.some(([key]) => !/^[\p{L}_][\p{L}\d_]*$/u.test(key) || RESERVED.test(key))) {
      return `${comment(description)}@Tool()\n${toolNameOf(name)}(args: ${this.type(meaning)}): void { this.received = args; }`;
    }
    const docs = fields.map(([key, field]) => field.description && `@param ${key} ${field.description}`);
    const parameters = fields.map(
      ([key, field]) => comment(...tagsOf(field)) + this.member(key, field, required(key) ? '' : '?'),
    );
    const body = `this.received = { ${fields.map(([key]) => key).join(', ')} };`;
    return `${comment(description, ...docs)}@Tool()\n${toolNameOf(name)}(\n${parameters.join(',\n')}): void { ${body} }`;
  }

  private member(name: string, field: Meaning, mark: string): string {
    const type = this.type(field);
    return field.default === undefined
      ? `${name}${mark}: ${type}`
      : `${name}: ${type} = ${JSON.stringify(field.default)}`;
  }

  private type(meaning: Meaning): string {
    if (meaning.enum) return meaning.enum.map((value) => JSON.stringify(value)).join(' | ');
    if (meaning.items) return `(${this.type(meaning.items)})[]`;
    if (meaning.type === 'object') return meaning.properties ? this.object(meaning) : 'Record<string, unknown>';
    return meaning.type === 'integer' ? 'Integer' : (meaning.type ?? 'unknown');
  }

  /** An interface, or a class where fields have defaults. */
  private object({ properties, required }: Meaning): string {
    const fields = Object.entries(properties!);
    const isClass = fields.some(([, field]) => field.default !== undefined);
    const members = fields.map(([key, field]) => {
      const mark = !required!.includes(key) ? '?' : isClass ? '!' : '';
      return `${comment(field.description, ...tagsOf(field))}${this.member(JSON.stringify(key), field, mark)};`;
    });
    const name = `Shape${this.declarations.length}`;
    this.declarations.push(`${isClass ? 'class' : 'interface'} ${name} {\n${members.join('\n')}\n}`);
    return name;
  }
}
