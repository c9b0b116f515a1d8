import { analyze, type Analysis } from '../compiler/analyze';
import { mainConfig, withReferences } from '../compiler/project/config';
import { isTypeScript, normalize, readText } from '../compiler/project/files';
import { checkFile } from './open-app';

const TEST_FILE = /\.(test|spec|e2e-spec)\.[cm]?tsx?$/;
/** What a file may add to an app without declaring an agent or a toolset. */
const CONTRIBUTION = /\bdefineTool\s*[(<]|\bexport\s+(?:const\s+|\{[^}]{0,2000}\b)(?:options|providers)\b/;

export interface Sources extends Analysis {
  /** The files to load. Loading a file runs it, so only those that declare a part of the app are listed. */
  readonly entries: readonly string[];
}

export function sourcesOf(file: string | undefined, tsconfig: string | undefined): Sources {
  if (file !== undefined) {
    checkFile(file);
    const analysis = isTypeScript(file) ? analyze({ files: [file], tsconfig }) : { classes: [], problems: [] };
    return { ...analysis, entries: [normalize(file)] };
  }
  const analysis = analyze({ tsconfig });
  const declaring = analysis.classes.filter(({ decorator }) => decorator === 'Agent' || decorator === 'Toolset');
  const paths = withReferences(mainConfig(tsconfig))
    .flatMap(({ fileNames }) => fileNames)
    .filter((path) => isTypeScript(path) && !TEST_FILE.test(path));
  const texts = paths.map((path) => readText(path) ?? '');
  const matching = (pattern: RegExp): string[] => paths.filter((_, index) => pattern.test(texts[index]!));
  const nestModules = matching(/\bToolhandModule\.forRoot/).length ? matching(/@Module\(/) : [];
  const contributing = [...matching(CONTRIBUTION), ...nestModules];
  const entries = new Set([...declaring.map((one) => one.file), ...contributing]);
  return { ...analysis, entries: [...entries].filter((path) => !TEST_FILE.test(path)).sort() };
}
