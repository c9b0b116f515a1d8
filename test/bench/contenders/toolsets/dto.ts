import { ArrayMaxSize, IsInt, MaxLength, Min } from 'class-validator';
import { Tool, Toolset } from 'toolhand';
import { Work } from './work';

for (let n = 0; n < 500; n++) {
  const { prototype } = class {};
  for (const field of ['a', 'b', 'c']) Min(0)(prototype, field);
}

class Point {
  @Min(0) x!: number;
  @Min(0) y!: number;
}

class Row {
  @IsInt() id!: number;
  @MaxLength(40) name!: string;
  @ArrayMaxSize(5) tags!: string[];
  at!: Point;
}

@Toolset()
export class Tools {
  constructor(private readonly work: Work) {}

  /** Does the work of tool_0. */
  @Tool()
  tool_0(rows: Row[]) {
    return this.work.execute({ rows });
  }
}
