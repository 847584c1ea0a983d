// Tells PostgreSQL's errors apart.
import pg from 'pg';

export function sqlState(error: unknown): string | undefined {
  return error instanceof pg.DatabaseError ? error.code : undefined;
}

/** The classes of SQLSTATE that are no fault of the statement: connections, locks, resources and cancels. */
const TRANSIENT_CLASSES = /^(08|40|5[3578])/;

/** Whether PostgreSQL found fault with the SQL that it was given, so that trying it again would not help. */
export function isStatementError(error: unknown): error is pg.DatabaseError {
  return error instanceof pg.DatabaseError && !TRANSIENT_CLASSES.test(error.code ?? '');
}
