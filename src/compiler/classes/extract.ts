import { ts } from 'ts-morph';
import type { Stamp } from '../../core/metadata';
import { type Edits, print } from '../codegen/print';
import { References } from '../codegen/references';
import { type Config, configFor, isCurrent } from '../project/config';
import { isTypeScript, mayHaveDecorators, readText } from '../project/files';
import { type Place, placeOf, type Problem } from '../project/problem';
import { Project } from '../project/project';
import { GLOBAL, Resolver } from '../project/resolver';
import { hasDecorator } from '../syntax/decorators';
import { docsOf } from '../syntax/jsdoc';
import { changedField } from './changed-fields';
import { ClassInfo } from './class-info';
import { readContext, readDependencies, readOutput, readPersisted } from './members';
import { readTools, type ToolPlace } from './tools';

/** A class that gets a stamp. */
export interface StampedClass extends Place {
  readonly name: string;
  /** Its class decorator. A base with tools, or a context with `@Persist` fields, may have none. */
  readonly decorator?: 'Toolset' | 'Agent' | 'Injectable';
  /** Its tools, except those that it inherits from a compiled package. */
  readonly tools: readonly ToolPlace[];
}

/** All that the build step learns from one file. */
export interface Extraction extends Edits {
  readonly source: ts.SourceFile;
  readonly classes: readonly StampedClass[];
  readonly problems: readonly Problem[];
  /** What is wrong with the tsconfig. This matters only to a toolchain that compiles the file by that tsconfig. */
  readonly configProblems: readonly Problem[];
  /** The other files that the result depends on, with the text that they had. */
  readonly inputs: ReadonlyMap<string, string | undefined>;
  /** False if an import could not be resolved. The result must not be cached, since creating that file changes no input. */
  readonly isComplete: boolean;
}

const projects = new WeakMap<Config, Project>();

/** Reads one file in a project that lives as long as the process, and that notices edits made meanwhile. */
export function extractFile(file: string, text: string, tsconfig?: string): Extraction {
  const config = configFor(file, tsconfig);
  const known = projects.get(config);
  const project = known ?? new Project(config);
  projects.set(config, project);
  const result = extract(project, file, text);
  const hasNoErrors = result.isComplete && result.problems.every(({ severity }) => severity !== 'error');
  if (!known || (hasNoErrors && isCurrent(result.inputs))) return result;
  project.refresh();
  return extract(project, file, text);
}

export function extractAll(project: Project, files: readonly string[]): Extraction[] {
  return files.filter(isTypeScript).flatMap((file) => {
    const text = readText(file) ?? '';
    return mayHaveDecorators(text) ? [extract(project, file, text)] : [];
  });
}

/** Reads one file. If its signatures use something that is not loaded, this loads more of the project and starts again. */
function extract(project: Project, file: string, text: string): Extraction {
  project.open(file, text);
  const source = project.program.getSourceFile(file)!;
  const resolver = new Resolver(project.program);
  const references = new References(project, resolver, source);
  const found = classesIn(source).flatMap((node) => readClass(resolver, references, node));
  if (project.loadMissing([...resolver.missing])) return extract(project, file, text);
  resolver.files.delete(file);
  return {
    source,
    stamps: found.map(({ stamp }) => stamp),
    imports: references.imports,
    classes: found.map(({ summary }) => summary),
    problems: found.flatMap(({ problems }) => problems),
    configProblems: found.length > 0 ? checkDecorators(project.config) : [],
    inputs: project.inputs(resolver.files),
    isComplete: [...resolver.missing].every((name) => name === GLOBAL),
  };
}

function checkDecorators({ path, options }: Config): Problem[] {
  if (!path || options.experimentalDecorators) return [];
  const message =
    options.experimentalDecorators === false
      ? 'This tsconfig turns "experimentalDecorators" off, and toolhand needs it. Set it to true.'
      : 'toolhand needs "experimentalDecorators": true in the compilerOptions of this tsconfig.';
  return [{ severity: 'error', file: path, line: 1, message }];
}

/** Every class that exists at run time, in the order of the text. */
export function classesIn(node: ts.Node, found: ts.ClassLikeDeclaration[] = []): ts.ClassLikeDeclaration[] {
  if (ts.canHaveModifiers(node) && node.modifiers?.some(({ kind }) => kind === ts.SyntaxKind.DeclareKeyword))
    return found;
  if (ts.isClassLike(node)) found.push(node);
  ts.forEachChild(node, (child) => void classesIn(child, found));
  return found;
}

interface ClassReading {
  readonly stamp: Edits['stamps'][number];
  readonly summary: StampedClass;
  readonly problems: readonly Problem[];
}

function readClass(resolver: Resolver, references: References, node: ts.ClassLikeDeclaration): ClassReading[] {
  const decorator = (['Toolset', 'Agent', 'Injectable'] as const).find((name) => hasDecorator(resolver, node, name));
  if (!decorator && !node.members.some((member) => hasDecorator(resolver, member, 'Tool', 'Persist'))) return [];
  const info = new ClassInfo(resolver, references, node);
  const { name, problems } = info;
  const { places, ...tools } = readTools(info);
  const stamp: Stamp = {
    name,
    description: docsOf(node).description,
    ...tools,
    changedField: decorator === 'Toolset' || places.length > 0 ? changedField(resolver, info.lineage) : undefined,
    dependencies: readDependencies(info),
    context: readContext(info),
    output: readOutput(info),
    persisted: readPersisted(info),
  };
  const summary = { name, decorator, ...placeOf(node), tools: places };
  return [{ stamp: { position: node.end - 1, code: print(stamp) }, summary, problems }];
}
