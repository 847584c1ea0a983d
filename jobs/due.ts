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
  /** The mirror's fingerprint just before its last successful refresh, if that found the log empty. */
  readonly fingerprint?: string;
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

/** When the task's schedule next falls due. Infinity if it has none. */
function scheduledAt(task: Task, options: MirrorOptions, { began, since }: TaskHistory, timing: JobTiming): number {
  const every = {
    compact: options.compactSchedule,
    purge: PURGE_AT * purgeWithinMs(options),
    refresh: options.refreshSchedule ?? timing.intervalMs,
    sidecars: options.sidecarSchedule,
    collect: options.collectSchedule,
  }[task];
  if (every === undefined) return Infinity;
  const last = began[task] ?? since;
  return typeof every === 'number' ? last + every : nextAfter(every, last);
}

/** When the first of the mirror's schedules next falls due. */
export function nextScheduledAt(options: MirrorOptions, history: TaskHistory, timing: JobTiming): number {
  return Math.min(...TASKS.map((task) => scheduledAt(task, options, history, timing)));
}

/** The tasks to run now, in order. A task that missed several of its times, while no process ran, is due just once. */
export function dueTasks(mirror: MirrorState, history: TaskHistory, timing: JobTiming, now: number): Task[] {
  const { options, wanted, liveRows } = mirror;
  const isScheduled = (task: Task): boolean => {
    const at = scheduledAt(task, options, history, timing);
    // A last run in the future means that the clock was put back. Waiting for it could take days, so run now.
    const ranInFuture = (history.began[task] ?? history.since) > now + timing.intervalMs;
    return now >= at || (at < Infinity && ranInFuture);
  };
  const needsRefresh =
    wanted || history.began.refresh === undefined || liveRows >= (options.refreshAfter ?? timing.maxLiveRows);
  return TASKS.filter((task) => (task === 'refresh' && needsRefresh) || isScheduled(task));
}
