// A template tag that escapes every value. All of the page's markup is made with it, so users' text cannot become HTML.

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

/** Escapes each value for use in an element or a quoted attribute, unless the value is itself a result of this tag. */
export function html(parts: TemplateStringsArray, ...values: readonly Content[]): Html {
  return new Markup(parts.map((part, index) => part + sourceOf(values[index])).join(''));
}
