// Stops a run that outgrows a limit which DuckDB does not keep. It bounds its spill, but not what it copies to a file,
// and its tables and hash tables, but not its plans or the values in flight.
import { statSync } from 'node:fs';
import { Decline } from '../../kernels/decline.js';
import type { Workspace } from '../../mirror/workspace.js';
import type { CrashGuard } from '../crashes/guard.js';
import type { Limits } from '../limits.js';
import type { Alarm } from './stoppable.js';

const CHECK_EVERY_MS = 50;

export function requireSmallResult(bytes: number, most: number): void {
  if (bytes > most) throw new Decline('result-size', 'the result is larger than SIFT_MAX_RESULT');
}

export function requireSmallFile(path: string, most: number): void {
  requireSmallResult(statSync(path, { throwIfNoEntry: false })?.size ?? 0, most);
}

/** Stops a run once a limit is passed. */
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
