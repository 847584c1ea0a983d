// Lengths of time and schedules, as users write them in a mirror's options.
import { CronExpressionParser } from 'cron-parser';
import { z } from 'zod';

const UNITS: readonly (readonly [RegExp, number])[] = [
  [/^(s|secs?|seconds?)$/i, 1000],
  [/^(m|mins?|minutes?)$/i, 60_000],
  [/^(h|hrs?|hours?)$/i, 3600_000],
  [/^(d|days?)$/i, 24 * 3600_000],
  [/^(w|weeks?)$/i, 7 * 24 * 3600_000],
];

/** Undefined for text that is not a length of time of a second or more. */
export function millisecondsOf(text: string): number | undefined {
  const [, count, unit = ''] = /^\s*(\d+(?:\.\d+)?)\s*([a-z]+)\s*$/i.exec(text) ?? [];
  const ms = Number(count) * (UNITS.find(([names]) => names.test(unit))?.[1] ?? 0);
  return ms >= 1000 ? ms : undefined;
}

/** When a schedule next falls due after `last`, in milliseconds since 1970. Cron patterns are read in UTC. */
export function nextAfter(schedule: string, last: number): number {
  const interval = millisecondsOf(schedule);
  if (interval !== undefined) return last + interval;
  return CronExpressionParser.parse(schedule, { currentDate: last, tz: 'UTC' }).next().getTime();
}

function isCadence(text: string): boolean {
  // The parser would fill in missing fields, and so read "30" as a pattern.
  if (!/^\s*(@\w+|\S+(\s+\S+){4,5})\s*$/.test(text)) return millisecondsOf(text) !== undefined;
  try {
    return nextAfter(text, Date.now()) > 0;
  } catch {
    return false;
  }
}

export const duration: z.ZodString = z
  .string()
  .refine((text) => millisecondsOf(text) !== undefined, 'must be a length of time, such as 90s, 6h or 7d');

export const cadence: z.ZodString = z
  .string()
  .refine(isCadence, 'must be an interval, such as 30s or 6h, or a cron pattern, such as "0 3 * * *"');
