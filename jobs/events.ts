// What the jobs tell their process's log.
import type { RefreshResult } from '../sync/refresh/refresh.js';
import type { Task } from './due.js';

export type JobEvent =
  | {
      readonly kind: 'refreshed';
      readonly table: string;
      readonly task: Task;
      readonly result: RefreshResult;
      readonly ms: number;
    }
  | { readonly kind: 'progress'; readonly table: string; readonly percent: number }
  /** This worker copied a range of pages for a build that is shared among the workers. */
  | { readonly kind: 'copied'; readonly table: string; readonly firstPage: number; readonly pages: number }
  | { readonly kind: 'paused' | 'postponed' | 'dropped'; readonly table: string }
  | { readonly kind: 'collected'; readonly files: number }
  /** From now on, jobs are scheduled through Redis, or by this process's own timer. */
  | { readonly kind: 'scheduling'; readonly by: 'redis' | 'timer' }
  | { readonly kind: 'failed'; readonly table?: string; readonly message: string };

export type JobEventHandler = (event: JobEvent) => void;

/** Keeps only the error's message, because the other fields of a driver's error can hold passwords and values. */
export function failureEvent(error: unknown, table?: string): Extract<JobEvent, { kind: 'failed' }> {
  const cause = error instanceof AggregateError ? error.errors[0] : error;
  return { kind: 'failed', table, message: cause instanceof Error ? cause.message : String(cause) };
}
