import type { Skill } from './read';

const MAX_LISTED_FILES = 100;

const nearestOf = (names: readonly string[]): string => (names.length ? ` The nearest are: ${names.join(', ')}.` : '');

/** What a model reads about skills. */
export const sayOfSkills = {
  list: (skills: readonly Skill[]) => skills.map(({ name, description }) => `- ${name}: ${description}`).join('\n'),
  listed: (list: string) =>
    `Skills are instructions for particular tasks. If one of these fits your task, call loadSkill before you start:\n${list}`,
  unlisted: (count: number, names: string | undefined) =>
    `Skills are instructions for particular tasks, and you have ${count}. Before you start a task, call searchSkills, and then loadSkill if one fits.` +
    (names ? ` Their names are: ${names}.` : ''),

  loadSkill: "Get a skill's instructions. Any tools that come with it become callable.",
  searchSkills: 'Find skills by what they are for.',
  readSkillFile: 'Read a file of a skill. The path starts from its folder, and the offset counts characters.',

  text: ({ name, body, files }: Skill, toolNames: readonly string[]) =>
    [
      `<skill name="${name}">`,
      body,
      toolNames.length ? `\nThese tools come with it: ${toolNames.join(', ')}.` : [],
      files.length
        ? `\nRead its files with readSkillFile when you need them. You cannot run its scripts. Its files include: ${files.slice(0, MAX_LISTED_FILES).join(', ')}`
        : [],
      '</skill>',
    ]
      .flat()
      .join('\n'),
  loadedEarlier: 'You loaded these skills earlier in this conversation:',
  loadAgain: (names: readonly string[]) => `To read these again, call loadSkill: ${names.join(', ')}.`,
  alreadyLoaded: (name: string) => `${name} is loaded already. Its instructions are above.`,
  loadFirst: (toolName: string, skill: string) =>
    `${toolName} did not run. Call loadSkill with the name "${skill}" first, and follow its instructions.`,

  noMatch: 'No skill matches. Try other words, or go on without one.',
  unknownSkill: (nearest: readonly string[]) => `There is no such skill.${nearestOf(nearest)}`,
  unknownFile: (nearest: readonly string[]) => `The skill has no such file.${nearestOf(nearest)}`,
  tooLarge: 'That file is over the limit of 20 MiB.',
  guessedCharset: (charset: string) => `[Read as ${charset}, which is a guess. Some letters may be wrong.]`,
  binary: 'That file is not text, a picture or a PDF, so you cannot read it.',
};
