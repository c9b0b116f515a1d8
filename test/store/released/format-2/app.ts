import { Agent, BaseAgent, type Model, Tool, Toolset } from 'toolhand';
import { model as scripted, Till } from '../app';

/* What the app beside format 1's dumps has gained. Commit f7b9451 wrote the dumps here with it. */

/** The writer sets `isDoomed`, so that some runs fail or never end. */
export const world = { isDoomed: false, shipped: [] as string[] };

@Toolset()
class Depot {
  /** Ship a parcel. */
  @Tool()
  async ship(parcel: string): Promise<string> {
    world.shipped.push(parcel);
    if (world.isDoomed && parcel.startsWith('stuck')) await new Promise(() => {});
    return `shipped ${parcel}`;
  }
}

@Agent({ toolsets: [Till, Depot], scripts: true })
export class Shop extends BaseAgent {}

export const model: Model = {
  name: 'scripted',
  async respond(request) {
    if (world.isDoomed && request.items.at(-1)!.content === 'shipped unlucky') throw new Error('The model is down.');
    return scripted.respond(request);
  },
};
