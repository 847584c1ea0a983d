// Enforces the limits that DuckDB does not. Its limit on temporary files leaves out the files that COPY writes, and its
// memory limit leaves out its plans and the values that it is computing.
import { statSync } from 'node:fs';
import { Decline } from '../../kernels/decline.js';
import type { Workspace } from '../../mirror/workspace.js';
import type { CrashGuard } from '../crashes/guard.js';
import type { Limits } from '../limits.js';
import type { Alarm } from './stoppable.js';

const CHECK_EVERY_MS = 50;

/** Throws Decline if a result of this size is over the limit of `most` bytes. */
export function requireSmallResult(bytes: number, most: number): void {
  if (bytes > most) throw new Decline('result-size', 'the result is larger than SIFT_MAX_RESULT');
}

/** Like `requireSmallResult`, for a result in a file. A file that does not exist yet counts as empty. */
export function requireSmallFile(path: string, most: number): void {
  requireSmallResult(statSync(path, { throwIfNoEntry: false })?.size ?? 0, most);
}

/**
 * Returns an alarm that stops the run if the disk is nearly full or one of its files grows too large. If the whole
 * process is over its memory ceiling, the alarm kills the process.
 */
export function watchdog(workspace: Workspace, limits: Limits, guard: CrashGuard): Alarm {
  return (stop) =>
    setInterval(() => {
      try {
        guard.endIfLargerThan(limits.ceilingBytes);
        workspace.engine.requireRoom();
        for (const path of workspace.spoolFiles) requireSmallFile(path, limits.resultBytes);
      } catch (error) {
        if (error instanceof Decline) stop(error);
      }
    }, CHECK_EVERY_MS);
}
