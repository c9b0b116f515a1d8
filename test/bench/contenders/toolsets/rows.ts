import { Tool, Toolset } from 'toolhand';
import { Work } from './work';

@Toolset()
export class Tools {
  constructor(private readonly work: Work) {}

  /** Does the work of tool_0. */
  @Tool()
  tool_0(rows: { id: number; name: string; tags: string[]; at: { x: number; y: number } }[]) {
    return this.work.execute({ rows });
  }
}
