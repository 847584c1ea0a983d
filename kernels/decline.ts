import type { Reason } from '../protocol/calls.js';

/** Leaves the work to PostgreSQL. The message is shown to the user, so it never holds a value from a row. */
export class Decline extends Error {
  readonly reason: Reason;

  constructor(code: string, message: string) {
    super(message);
    this.reason = { code, message };
  }
}
