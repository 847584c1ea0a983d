// How a command reports a failure: its message, advice on what to do, and the exit code.
import { Refusal } from '../sync/refusal.js';

/** The command was called wrongly, and nothing was tried. */
export class UsageError extends Refusal {}

/** The SQLSTATE of a PostgreSQL error, or the errno name of a system error. */
export function codeOf(error: unknown): string | undefined {
  return error instanceof Error && 'code' in error && typeof error.code === 'string' ? error.code : undefined;
}

export function messageOf(error: unknown): string {
  if (error instanceof AggregateError && error.message === '') return error.errors.map(messageOf).join('; ');
  return error instanceof Error ? error.message : String(error);
}

/** What to do about the errors that any command can meet. */
const ADVICE: Readonly<Record<string, string>> = {
  '25006': 'This is a standby or a read-only session. Point DATABASE_URL at the primary.',
  EACCES:
    'Run as the user who owns the data directory. For a first one, set SIFT_DATA_DIR to a folder that you may write.',
  ENOTDIR: 'Set SIFT_DATA_DIR to a folder.',
  EEXIST: 'Set SIFT_DATA_DIR to a folder.',
  ENOSPC: 'Free some space in the data directory, or `sift move` it to a larger disk.',
};

export function adviceFor(error: unknown): string | undefined {
  return error instanceof Refusal ? error.advice : ADVICE[codeOf(error) ?? ''];
}

/** Prints the error with its advice, and sets the exit code. */
export function report(error: unknown, subject = 'sift'): void {
  const advice = adviceFor(error);
  console.error(`${subject}: ${messageOf(error)}${advice === undefined ? '' : `\n${advice}`}`);
  process.exitCode = error instanceof UsageError ? 2 : 1;
}
