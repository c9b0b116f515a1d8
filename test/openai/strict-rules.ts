/* eslint-disable @typescript-eslint/no-explicit-any -- It judges any JSON. */

/** The rules of strict mode, written apart from the code that derives strict schemas so that it can judge that code. */
const KEYWORDS = new Set([
  ...['type', 'description', 'title', 'enum', 'const', 'anyOf', '$ref', '$defs', 'properties', 'required'],
  ...['additionalProperties', 'items', 'minItems', 'maxItems', 'pattern', 'format', 'multipleOf'],
  ...['minimum', 'maximum', 'exclusiveMinimum', 'exclusiveMaximum'],
]);
const FORMATS = ['date-time', 'time', 'date', 'duration', 'email', 'hostname', 'ipv4', 'ipv6', 'uuid'];

/** @param tolerated Keywords that OpenAI takes although some other host refuses them. */
export function strictProblems(root: any, tolerated: string[] = []): string[] {
  const problems: string[] = [];
  const totals = { properties: 0, values: 0, characters: 0 };
  const resolve = (ref: string) => (ref === '#' ? root : root.$defs?.[ref.replace('#/$defs/', '')]);
  const inside = (node: any): any[] =>
    [...Object.values(node.properties ?? {}), node.items ?? [], node.anyOf ?? []].flat();

  function visit(node: any) {
    const say = (broken: unknown, words: string) =>
      broken && problems.push(`${words} in ${JSON.stringify(node).slice(0, 80)}`);
    const keys = Object.keys(node);
    const types = [node.type ?? []].flat();
    const names = Object.keys(node.properties ?? {});
    const values = node.enum ?? ('const' in Object(node) ? [node.const] : []);
    for (const key of keys) say(!KEYWORDS.has(key) && !tolerated.includes(key), `keyword ${key}`);
    say(!node.type && !node.anyOf && !node.$ref, 'no type');
    say(node.$ref && keys.length > 1, 'keys beside $ref');
    say(node.$ref && !resolve(node.$ref), 'dangling $ref');
    say(node.format && !FORMATS.includes(node.format), `format ${node.format}`);
    say(types.includes('array') && !node.items, 'array without items');
    say(types.includes('object') && node.additionalProperties !== false, 'open object');
    say(String([...(node.required ?? [])].sort()) !== String(names.sort()), 'required differs from properties');
    say(values.length > 250 && values.join('').length > 15_000, 'large enum over 15,000 characters');
    totals.properties += names.length;
    totals.values += values.length;
    totals.characters += [...names, ...values, ...Object.keys(node.$defs ?? {})].join('').length;
    [...inside(node), ...Object.values(node.$defs ?? {})].forEach(visit);
  }

  function levels(node: any, open: string[]): number {
    if (node.$ref) return open.includes(node.$ref) ? 0 : levels(resolve(node.$ref) ?? {}, [...open, node.$ref]);
    return (node.properties || node.items ? 1 : 0) + Math.max(0, ...inside(node).map((each) => levels(each, open)));
  }

  if (root?.type !== 'object' || root.anyOf) return ['the root is not an object'];
  visit(root);
  if (levels(root, ['#']) > 10) problems.push('over 10 levels');
  if (totals.properties > 5000) problems.push('over 5,000 properties');
  if (totals.values > 1000) problems.push('over 1,000 enum values');
  if (totals.characters > 120_000) problems.push('over 120,000 characters');
  return problems;
}
