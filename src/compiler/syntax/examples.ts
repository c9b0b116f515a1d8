import type { Docs } from './jsdoc';

/** The `@example` tags that are JSON objects, each as one line. Any other, such as code, is for people, and is left alone. */
export function jsonExamples({ tags }: Docs, onBroken: (text: string) => void): string[] | undefined {
  const examples = tags
    .filter(({ name }) => name === 'example')
    .map(({ text }) => /```\w*\s([^]*?)```/.exec(text)?.[1] ?? text.replace(/^<caption>.*?<\/caption>/, ''))
    .map((text) =>
      text
        .trim()
        .replace(/^`(.*)`$/, '$1')
        .replace(/\s*\n\s*/g, ' '),
    )
    .filter((text) => {
      try {
        JSON.parse(text);
        return text.startsWith('{');
      } catch {
        if (/^\{\s*"/.test(text)) onBroken(text);
        return false;
      }
    });
  return examples.length ? examples : undefined;
}
