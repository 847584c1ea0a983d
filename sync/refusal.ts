// The error that a command prints with advice and without a stack, and a way to point at a fault in what was typed.

/** A failure that the user can act on: what went wrong, and what to do next. */
export class Refusal extends Error {
  constructor(
    message: string,
    readonly advice: string,
  ) {
    super(message);
  }
}

/** A message that shows where in an option's text the fault is. `position` is an index into the string. */
export function pointAt(option: string, text: string, message: string, position: number): string {
  const column = [...text.slice(0, position)].length;
  return `--${option}: ${message}, at position ${column + 1}\n  ${text.replace(/\s/g, ' ')}\n  ${' '.repeat(column)}^`;
}
