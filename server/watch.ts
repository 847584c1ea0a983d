// Stops a run that outgrows a limit which DuckDB does not keep. It bounds its spill, but not what it copies to a file,
// and its tables and hash tables, but not its plans or the values in flight.
import { statSync } from 'node:fs';
import type { Logger } from 'pino';
import { Decline } from '../kernels/decline.js';
import type { Workspace } from '../mirror/workspace.js';
import type { Limits } from './limits.js';
import type { Alarm } from './stoppable.js';

const CHECK_EVERY_MS = 50;
/** Holds a few copies of the largest call. */
const LEAST_MEMORY_MARGIN: number = 2 ** 30;

export function requireSmallResult(bytes: number, most: number): void {
  if (bytes > most) throw new Decline('result-size', 'the result is larger than SIFT_MAX_RESULT');
}

export function requireSmallFile(path: string, most: number): void {
  requireSmallResult(statSync(path, { throwIfNoEntry: false })?.size ?? 0, most);
}

/** A statement that is planning, or computing one batch of values, cannot be interrupted. Only ending the process stops it. */
function requireSmallGrowth(bytes: number, { memoryBytes }: Limits, log: Logger): void {
  const margins = (bytes - memoryBytes) / Math.max(memoryBytes / 2, LEAST_MEMORY_MARGIN);
  if (margins > 2) {
    log.fatal({ bytes }, 'a query is taking far more memory than SIFT_MEMORY, and cannot be stopped; the server ends');
    // The line is written in the background. An ordinary exit would wait for DuckDB.
    setTimeout(() => process.kill(process.pid, 'SIGKILL'), CHECK_EVERY_MS / 2);
  }
  if (margins > 1) throw new Decline('memory', 'the query needs far more memory than SIFT_MEMORY');
}

/** Stops a run once a limit is passed. */
export function watchdog(workspace: Workspace, limits: Limits, log: Logger): Alarm {
  let firstMemory: number | undefined;
  return (stop) =>
    setInterval(() => {
      try {
        const memory = process.memoryUsage.rss();
        firstMemory ??= memory;
        requireSmallGrowth(memory - firstMemory, limits, log);
        workspace.engine.requireRoom();
        for (const path of workspace.spoolFiles) requireSmallFile(path, limits.resultBytes);
      } catch (error) {
        if (error instanceof Decline) stop(error);
      }
    }, CHECK_EVERY_MS);
}
