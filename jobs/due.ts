// Decides which of a mirror's tasks are due. The scheduler asks before it submits a job, and the job asks again.
import { MIRROR_OPTIONS } from '../sync/options/registry.js';
import { millisecondsOf, nextAfter } from '../sync/options/schedule.js';
import type { MirrorOptions } from '../sync/options/stored.js';

/** In the order in which they run. */
export const TASKS = ['compact', 'purge', 'refresh', 'sidecars', 'collect'] as const;
export type Task = (typeof TASKS)[number];

/** The intervals and limits of a process that runs jobs. A mirror's own options override the first two. */
export interface JobTiming {
  /** How often the sweep runs, and how often a mirror without a --refresh-schedule is refreshed. */
  readonly intervalMs: number;
  /** A mirror without a --refresh-after is refreshed at once when queries would send about this many live rows. */
  readonly maxLiveRows: number;
  /** How often the scheduler measures the change logs and looks for due tasks. */
  readonly pollMs: number;
  /** A job that has run this long needs one of the slots for long jobs; see runner.ts. */
  readonly longMs: number;
}

export const DEFAULT_TIMING: JobTiming = {
  intervalMs: millisecondsOf(MIRROR_OPTIONS.refreshSchedule.default),
  maxLiveRows: MIRROR_OPTIONS.refreshAfter.default,
  pollMs: 1000,
  longMs: 10_000,
};

/**
 * A purge starts after this share of --purge-within. The rest of the time is for the rebuild, for old snapshots to end,
 * and for the server's caches to expire.
 */
const PURGE_AT = 0.75;
const LONGEST_BACKOFF_INTERVALS = 10;

/** When one mirror's tasks last ran. Times are in milliseconds since 1970. */
export interface TaskHistory {
  /** The time of the mirror's oldest file when this history began. A task that has never run counts from here. */
  readonly since: number;
  /** When each task's last successful run began. */
  readonly began: Readonly<Partial<Record<Task, number>>>;
  /** How many jobs have failed since the last success, and when the last of them did. */
  readonly failures?: { readonly count: number; readonly at: number };
  /** The last job was stopped for running long, so the next starts only when a slot for long jobs is free. */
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

/** How long a mirror waits after its first failed job. */
export function firstBackoffMs({ pollMs }: JobTiming): number {
  return 2 * pollMs;
}

/** Whether the mirror must still wait after a failed job. The wait doubles with each further failure, up to a limit. */
export function isBackingOff({ failures }: TaskHistory, timing: JobTiming, now: number): boolean {
  if (!failures || now < failures.at) return false;
  const longest = LONGEST_BACKOFF_INTERVALS * timing.intervalMs;
  return now < failures.at + Math.min(firstBackoffMs(timing) * 2 ** (failures.count - 1), longest);
}

/** The tasks to run now, in order. A task that missed several of its times, while no process ran, is due just once. */
export function dueTasks(mirror: MirrorState, history: TaskHistory, timing: JobTiming, now: number): Task[] {
  const { options } = mirror;
  const isDue = (task: Task, every: string | number | undefined): boolean => {
    if (every === undefined) return false;
    const last = history.began[task] ?? history.since;
    // A last run in the future means that the clock was put back. Waiting for it could take days, so run now.
    if (last > now + timing.intervalMs) return true;
    return now >= (typeof every === 'number' ? last + every : nextAfter(every, last));
  };
  const due: Readonly<Record<Task, boolean>> = {
    compact: isDue('compact', options.compactSchedule),
    purge: isDue('purge', PURGE_AT * purgeWithinMs(options)),
    refresh:
      mirror.wanted ||
      history.began.refresh === undefined ||
      mirror.liveRows >= (options.refreshAfter ?? timing.maxLiveRows) ||
      isDue('refresh', options.refreshSchedule ?? timing.intervalMs),
    sidecars: isDue('sidecars', options.sidecarSchedule),
    collect: isDue('collect', options.collectSchedule),
  };
  return TASKS.filter((task) => due[task]);
}
