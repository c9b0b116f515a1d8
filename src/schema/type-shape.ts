import type { TypeTree } from '../core/metadata';
import type { JsonSchema } from '../core/types';
import { compact } from './describe/compact';
import { schemaConverter } from './libraries/converter';
import { decode, type Decoder } from './decode/decode';
import { draftOf } from './describe/draft';
import { planOf } from './decode/plan';
import type { AnnotatedSchema } from './describe/revival';
import { markRevivals, Reviver } from './decode/revive';
import type { Shape } from './shape';
import { viewOf } from './decode/view';

/** The schema and decoder of a TypeScript type. Each is built on first use. */
export function shapeOf(tree: TypeTree): Shape {
  let draft: AnnotatedSchema | undefined;
  let schema: JsonSchema | undefined;
  let decoder: Decoder | undefined;
  const built = (): Decoder => (decoder ??= decoderOf((draft ??= draftOf(tree))));
  return {
    get schema() {
      return (schema ??= compact((draft ??= draftOf(tree))));
    },
    decode: (text) => decode(built(), text),
    view: (value) => viewOf(built().plan, value, tree.bindings),
  };
}

function decoderOf(draft: AnnotatedSchema): Decoder {
  const plan = planOf(draft, 'own');
  markRevivals(plan);
  return {
    plan,
    authority: 'own',
    finish: plan.needsRevival ? (value, fitter) => new Reviver(fitter).run(plan, value) : undefined,
  };
}

/** For a type that is sent as an object: whether it has named fields, and whether one of them must be sent. */
export function asObject({ type, definitions }: TypeTree): { isFixed: boolean; hasRequired: boolean } | undefined {
  const node = type.kind === 'ref' ? definitions![type.name]! : type;
  if (node.kind === 'object')
    return { isFixed: !node.rest, hasRequired: node.fields.some(({ optional }) => !optional) };
  const schema = node.kind === 'schema' ? schemaConverter(node).schema : undefined;
  if (schema?.type !== 'object') return undefined;
  return { isFixed: !!schema.properties, hasRequired: ((schema.required ?? []) as unknown[]).length > 0 };
}
