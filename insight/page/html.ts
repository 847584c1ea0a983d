// The one way in which text becomes markup.

class Markup {
  constructor(readonly source: string) {}
}
export type Html = Markup;

/** `undefined` and `false` give nothing. */
export type Content = Html | string | number | undefined | false | readonly Content[];

function sourceOf(content: Content): string {
  if (content instanceof Markup) return content.source;
  if (content === undefined || content === false) return '';
  if (typeof content === 'object') return content.map(sourceOf).join('');
  return String(content).replace(/[&<>"']/g, (mark) => `&#${mark.charCodeAt(0)};`);
}

/** Every value stays text, in an element or in a quoted attribute, unless it came from this function. */
export function html(parts: TemplateStringsArray, ...values: readonly Content[]): Html {
  return new Markup(parts.map((part, index) => part + sourceOf(values[index])).join(''));
}
