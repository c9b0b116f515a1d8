import type { Citation } from '../../core/items';

export interface Annotation {
  readonly url?: string;
  readonly file_id?: string;
  readonly title?: string;
  readonly filename?: string;
  readonly start_index?: number;
  readonly end_index?: number;
  /** A point in the text, where there is no span. */
  readonly index?: number;
  /** Chat Completions nests the fields here. */
  readonly url_citation?: Annotation;
}

/** @param offset Where the annotated text starts in the reply's text. */
export function citationsOf(annotations: readonly Annotation[], offset = 0): Citation[] {
  return annotations.flatMap((annotation) => {
    const { url, file_id: fileId, filename, title = filename, index, ...span } = annotation.url_citation ?? annotation;
    if (!url && !fileId) return [];
    const start = span.start_index ?? index;
    const end = span.end_index ?? index;
    return {
      ...(url ? { url } : { fileId }),
      ...(title && { title }),
      ...(typeof start === 'number' && typeof end === 'number' && { start: start + offset, end: end + offset }),
    };
  });
}
