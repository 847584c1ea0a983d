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
  /** This worker copied pages for a build that it, or another, leads. */
  | { readonly kind: 'copied'; readonly table: string; readonly firstPage: number; readonly pages: number }
  | { readonly kind: 'paused' | 'postponed' | 'dropped'; readonly table: string }
  | { readonly kind: 'collected'; readonly files: number }
  /** Who decides when jobs run, from now on. */
  | { readonly kind: 'scheduling'; readonly by: 'redis' | 'timer' }
  | { readonly kind: 'failed'; readonly table?: string; readonly message: string };

export type Report = (event: JobEvent) => void;

/** The message alone: the other fields of a driver's error can hold passwords and values. */
export function failure(error: unknown, table?: string): Extract<JobEvent, { kind: 'failed' }> {
  const cause = error instanceof AggregateError ? error.errors[0] : error;
  return { kind: 'failed', table, message: cause instanceof Error ? cause.message : String(cause) };
}
