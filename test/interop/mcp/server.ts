import { type Integer, Tool, Toolset } from 'toolhand';
import { serveMcp } from 'toolhand/mcp';

@Toolset()
export class Orders {
  /** List orders. */
  @Tool({ readOnly: true })
  list(limit: Integer): { id: Integer; placed: Date }[] {
    return [{ id: limit, placed: new Date(0) }];
  }

  @Tool({ needsApproval: true })
  refund(): string {
    return 'Remboursé.';
  }

  @Tool()
  crash(): void {
    throw new Error('password=hunter2');
  }
}

if (require.main === module) void serveMcp({ toolsets: [Orders], onError: console.log });
