/** A failure that the user can act on: what went wrong, and what to do next. */
export class Failure extends Error {
  constructor(
    message: string,
    readonly advice: string,
    readonly exitCode: 1 | 2 = 1,
  ) {
    super(message);
  }
}

/** The SQLSTATE of a PostgreSQL error, or the errno name of a system error. */
export function codeOf(error: unknown): string | undefined {
  return error instanceof Error && 'code' in error && typeof error.code === 'string' ? error.code : undefined;
}

export function messageOf(error: unknown): string {
  if (error instanceof AggregateError && error.message === '') return error.errors.map(messageOf).join('; ');
  return error instanceof Error ? error.message : String(error);
}
