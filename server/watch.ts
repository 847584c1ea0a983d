// Stops a run whose files outgrow a limit. DuckDB bounds its spill, but not what it copies to a file.
import { statSync } from 'node:fs';
import { Decline } from '../kernels/decline.js';
import type { Workspace } from '../mirror/workspace.js';

const CHECK_EVERY_MS = 50;

export function requireSmallResult(bytes: number, most: number): void {
  if (bytes > most) throw new Decline('result-size', 'the result is larger than SIFT_MAX_RESULT');
}

export function requireSmallFile(path: string, most: number): void {
  requireSmallResult(statSync(path, { throwIfNoEntry: false })?.size ?? 0, most);
}

/** `work`'s signal follows `gone`, and is also aborted with a Decline once a limit is passed. */
export async function watched<T>(
  workspace: Workspace,
  gone: AbortSignal,
  resultBytes: number,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  gone.throwIfAborted();
  const stop = new AbortController();
  const cancel = (): void => stop.abort(gone.reason);
  const watchdog = setInterval(() => {
    try {
      workspace.engine.requireRoom();
      for (const path of workspace.spoolFiles) requireSmallFile(path, resultBytes);
    } catch (error) {
      if (error instanceof Decline) stop.abort(error);
    }
  }, CHECK_EVERY_MS);
  gone.addEventListener('abort', cancel);
  try {
    return await work(stop.signal);
  } finally {
    clearInterval(watchdog);
    gone.removeEventListener('abort', cancel);
  }
}
