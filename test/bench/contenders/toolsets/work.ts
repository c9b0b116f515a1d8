/** What every benchmark tool does. It is injected, as a real tool's services would be. */
export abstract class Work {
  abstract execute(args: object): Promise<string>;
}
