// Which of a mirror's tasks are due. The local timer and the queue both ask here.
import { MIRROR_OPTIONS } from '../sync/options/registry.js';
import { millisecondsOf, nextAfter } from '../sync/options/schedule.js';
import type { MirrorOptions } from '../sync/options/stored.js';

/** In the order in which they run. */
export const TASKS = ['compact', 'purge', 'refresh', 'sidecars', 'collect'] as const;
export type Task = (typeof TASKS)[number];

export interface Schedule {
  /** For the sweep, and for the refresh of a mirror that has no schedule of its own. */
  readonly intervalMs: number;
  /** A mirror that sets no other number is refreshed at once when queries would send about this many live rows. */
  readonly maxLiveRows: number;
  /** How often the logs are measured. */
  readonly pollMs: number;
  /** A job that has run this long counts as a long one. */
  readonly longMs: number;
}

export const DEFAULT_SCHEDULE: Schedule = {
  intervalMs: millisecondsOf(MIRROR_OPTIONS.refreshSchedule.default),
  maxLiveRows: MIRROR_OPTIONS.refreshAfter.default,
  pollMs: 1000,
  longMs: 10_000,
};

/** The rest of the time is for the rebuild, for old snapshots to end, and for the server's caches to lapse. */
const PURGE_AT = 0.75;
const LONGEST_BACKOFF_INTERVALS = 10;

/** Times are in milliseconds since 1970. */
export interface History {
  /** No file of the mirror is older. */
  readonly since: number;
  /** When each task's last successful run began. */
  readonly began: Readonly<Partial<Record<Task, number>>>;
  /** Of the jobs since the last success. */
  readonly failures?: { readonly count: number; readonly at: number };
  /** The last job was stopped for being long, so the next waits for a long job's place. */
  readonly postponed?: boolean;
}

export interface MirrorState {
  readonly options: MirrorOptions;
  readonly liveRows: number;
  /** `sift.add()` or `sift.refresh()` asked for a refresh, or the mirror has never been built. */
  readonly wanted: boolean;
}

/** How long a deleted row may stay in a mirror's files. */
export function purgeWithinMs({ purgeWithin }: MirrorOptions): number {
  return millisecondsOf(purgeWithin ?? MIRROR_OPTIONS.purgeWithin.default);
}

export function firstBackoffMs({ pollMs }: Schedule): number {
  return 2 * pollMs;
}

export function isBackingOff({ failures }: History, schedule: Schedule, now: number): boolean {
  if (!failures || now < failures.at) return false;
  const longest = LONGEST_BACKOFF_INTERVALS * schedule.intervalMs;
  return now < failures.at + Math.min(firstBackoffMs(schedule) * 2 ** (failures.count - 1), longest);
}

/** A time that was missed while no process ran is made up for, once. */
export function dueTasks(mirror: MirrorState, history: History, schedule: Schedule, now: number): Task[] {
  const { options } = mirror;
  const isDue = (task: Task, every: string | number | undefined): boolean => {
    if (every === undefined) return false;
    const last = history.began[task] ?? history.since;
    // The clock was put back.
    if (last > now + schedule.intervalMs) return true;
    return now >= (typeof every === 'number' ? last + every : nextAfter(every, last));
  };
  const due: Readonly<Record<Task, boolean>> = {
    compact: isDue('compact', options.compactSchedule),
    purge: isDue('purge', PURGE_AT * purgeWithinMs(options)),
    refresh:
      mirror.wanted ||
      history.began.refresh === undefined ||
      mirror.liveRows >= (options.refreshAfter ?? schedule.maxLiveRows) ||
      isDue('refresh', options.refreshSchedule ?? schedule.intervalMs),
    sidecars: isDue('sidecars', options.sidecarSchedule),
    collect: isDue('collect', options.collectSchedule),
  };
  return TASKS.filter((task) => due[task]);
}
