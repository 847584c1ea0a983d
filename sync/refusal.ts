/** A failure that the user can act on: what went wrong, and what to do next. */
export class Refusal extends Error {
  constructor(
    message: string,
    readonly advice: string,
  ) {
    super(message);
  }
}
