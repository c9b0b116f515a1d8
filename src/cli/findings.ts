import { relative } from 'node:path';
import type { StampedClass } from '../compiler/classes/extract';
import type { Problem } from '../compiler/project/problem';

export interface Finding {
  readonly severity: Problem['severity'];
  /** Relative to the working directory. */
  readonly file: string;
  /** Absent where there is no source to point at. */
  readonly line?: number;
  readonly message: string;
}

/** Collects findings without duplicates, and finds the source line for those that come from the loaded app. */
export class Findings {
  private readonly all = new Map<string, Finding>();
  private readonly classes = new Map<string, StampedClass[]>();

  constructor(classes: readonly StampedClass[]) {
    for (const one of classes) this.classes.set(one.name, [...(this.classes.get(one.name) ?? []), one]);
  }

  /** In the order of files and lines. */
  get list(): Finding[] {
    return [...this.all.values()].sort((a, b) => a.file.localeCompare(b.file) || (a.line ?? 0) - (b.line ?? 0));
  }

  get hasErrors(): boolean {
    return [...this.all.values()].some(({ severity }) => severity === 'error');
  }

  add({ severity, file, line, message }: Finding): void {
    const finding = { severity, file: relative('.', file), line, message };
    this.all.set(JSON.stringify(finding), finding);
  }

  isInSource(className: string): boolean {
    return this.classes.has(className);
  }

  /**
   * Adds a finding at the first `Class` or `Class.method` that its message names, or else at the class `subject`.
   * @param file Where it goes if it names no class. If two classes have the same name, the one in this file is meant.
   */
  locate(severity: Finding['severity'], message: string, file: string, subject = ''): void {
    for (const [, name, method] of `${message} ${subject}`.matchAll(/([\p{L}\d_$]+)(?:\.([\p{L}\d_$]+))?/gu)) {
      const candidates = this.classes.get(name!);
      const found = candidates?.find((one) => !relative(one.file, file)) ?? candidates?.[0];
      if (found)
        return this.add({ ...(found.tools.find((tool) => tool.method === method) ?? found), severity, message });
    }
    this.add({ severity, file, message });
  }
}
