import { CommanderError } from 'commander';
import { codeOf, Failure, messageOf } from './failure.js';
import { createProgram } from './program.js';

/** What to do about the errors that any command can meet. */
const ADVICE: Readonly<Record<string, string>> = {
  '25006': 'This is a standby or a read-only session. Point DATABASE_URL at the primary.',
  '55P03': 'Another session holds a conflicting lock. Try again when it has finished.',
  EACCES: 'Run as the user who owns the data directory, or set SIFT_DATA_DIR to a folder that you may write.',
  ENOSPC: 'Free some space in the data directory, or set SIFT_DATA_DIR to a larger disk.',
};

function report(error: unknown): number {
  // Commander has printed its own message.
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : 2;
  const advice = error instanceof Failure ? error.advice : ADVICE[codeOf(error) ?? ''];
  console.error(`sift: ${messageOf(error)}${advice === undefined ? '' : `\n${advice}`}`);
  return error instanceof Failure ? error.exitCode : 1;
}

export async function main(argv: readonly string[]): Promise<void> {
  try {
    await createProgram().parseAsync(argv);
  } catch (error) {
    process.exitCode = report(error);
  }
}
