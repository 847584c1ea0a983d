// Runs the command that the arguments name, and turns its failure into a message and an exit code.
import { CommanderError } from 'commander';
import { keepMemoryOutOfCoreFiles } from './core-file.js';
import { codeOf, report } from './errors.js';
import { createProgram } from './program.js';

export async function main(argv: readonly string[]): Promise<void> {
  keepMemoryOutOfCoreFiles();
  // A reader such as `head` may leave early. The command still finishes its work.
  process.stdout.on('error', (error) => {
    if (codeOf(error) !== 'EPIPE') report(error);
  });
  try {
    await createProgram().parseAsync(argv);
  } catch (error) {
    // Commander has printed its own message.
    if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? 0 : 2;
    else report(error);
  }
}
