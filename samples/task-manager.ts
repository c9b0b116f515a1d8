import {
  Agent,
  BaseAgent,
  Ctx,
  type Integer,
  RunContext,
  Runner,
  Tool,
  ToolContext,
  ToolError,
  Toolset,
} from 'toolhand';
import { call } from 'toolhand/testing';
import { main, modelOr, promptsOr, show } from './support/demo';

interface Task {
  id: number;
  project: string;
  title: string;
  priority: number;
  done: boolean;
}

class Planner {
  user = 'Sam';
  project = 'Website';
  tasks: Task[] = [];
  counter = 0;
}

@Toolset()
export class TaskTools {
  /**
   * Add a task to the current project.
   * @param title What is to be done
   * @param priority 5 is the most urgent
   */
  @Tool()
  addTask(
    @Ctx() { context }: ToolContext<Planner>,
    title: string,
    /** @minimum 1 @maximum 5 */ priority: Integer = 1,
  ): string {
    const id = ++context.counter;
    context.tasks.push({ id, project: context.project, title, priority, done: false });
    return `Added task ${id}.`;
  }

  /** List the tasks of the current project. */
  @Tool({ readOnly: true })
  listTasks(@Ctx() { context }: ToolContext<Planner>): Task[] {
    return context.tasks.filter((task) => task.project === context.project);
  }

  /** Mark a task as done. */
  @Tool()
  completeTask(@Ctx() { context }: ToolContext<Planner>, id: Integer): string {
    const task = context.tasks.find((task) => task.id === id);
    if (!task) throw new ToolError(`There is no task ${id}. Call listTasks for valid ids.`);
    task.done = true;
    return `Completed "${task.title}".`;
  }
}

/** Keeps a project's to-do list. */
@Agent({ toolsets: [TaskTools] })
export class TaskManager extends BaseAgent<Planner> {
  override instructions({ context }: RunContext<Planner>): string {
    return `You manage ${context.user}'s tasks in the project ${context.project}. Use the tools, and answer briefly.`;
  }
}

export const context = (): Planner => new Planner();

main(module, async () => {
  const model = modelOr([
    [call('addTask', { title: 'Fix the login page', priority: 5 }), call('addTask', { title: 'Write release notes' })],
    'I added both tasks.',
    [call('completeTask', { id: 1 }), call('listTasks')],
    'The login page is done. Only the release notes are left.',
  ]);
  const planner = context();
  await using runner = new Runner({ model });
  for (const prompt of promptsOr(
    'Add two tasks: fix the login page (priority 5), and write release notes.',
    'Complete task 1, then list my tasks.',
  )) {
    await show(runner.stream(TaskManager, prompt, { context: planner }));
  }
  console.log(
    `\nThe context now has ${planner.tasks.length} tasks, ${planner.tasks.filter((t) => t.done).length} done.`,
  );
});
