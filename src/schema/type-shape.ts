import type { TypeTree } from '../core/metadata';
import type { JsonSchema } from '../core/types';
import { compact } from './compact';
import { decode, type Decoder } from './decode';
import { type Draft, draftOf } from './draft';
import { planOf } from './plan';
import { livePlans, Reviver } from './revive';
import type { Shape } from './shape';
import { viewOf } from './view';

/** The schema and decoder of a TypeScript type. Each is built on first use. */
export function shapeOf(tree: TypeTree): Shape {
  let draft: Draft | undefined;
  let schema: JsonSchema | undefined;
  let decoder: Decoder | undefined;
  const built = (): Decoder => (decoder ??= decoderOf((draft ??= draftOf(tree))));
  return {
    get schema() {
      return (schema ??= compact((draft ??= draftOf(tree))));
    },
    decode: (text) => decode(built(), text),
    view: (value) => viewOf(built().plan, value),
  };
}

function decoderOf(draft: Draft): Decoder {
  const plan = planOf(draft, 'own');
  const live = livePlans(plan);
  if (live.size === 0) return { plan, authority: 'own' };
  return { plan, authority: 'own', finish: (value, fitter) => new Reviver(live, fitter).run(plan, value) };
}
