// Reads the text of a constant array, such as `{1,"a b",NULL}`, so that a kernel can use its elements while it writes
// SQL.
const ELEMENT = /"(?:[^"\\]|\\.)*"|[^,]+/gs;

/** The elements of a one-dimensional array from its canonical text; undefined for any other shape or bounds. */
export function arrayElements(text: string): readonly (string | null)[] | undefined {
  if (!text.startsWith('{') || text.startsWith('{{')) return undefined;
  return (text.slice(1, -1).match(ELEMENT) ?? []).map((element) => {
    if (element.startsWith('"')) return element.slice(1, -1).replace(/\\(.)/gs, '$1');
    return element === 'NULL' ? null : element;
  });
}
