// Lengths of time and schedules, as users write them in a mirror's options.
import { CronExpressionParser } from 'cron-parser';
import { z } from 'zod';
import { type OptionType, SQL_TEXT, sqlRegex } from '../../mirror/option.js';

const DURATION = /^\s*(\d+(?:\.\d+)?)\s*([a-z]+)\s*$/i;
const SHORTEST_MS = 1000;

const UNITS: readonly (readonly [RegExp, number])[] = [
  [/^(s|secs?|seconds?)$/i, 1000],
  [/^(m|mins?|minutes?)$/i, 60_000],
  [/^(h|hrs?|hours?)$/i, 3600_000],
  [/^(d|days?)$/i, 24 * 3600_000],
  [/^(w|weeks?)$/i, 7 * 24 * 3600_000],
];

const CRON_ALIAS = '@(yearly|annually|monthly|weekly|daily|hourly|minutely|secondly|weekdays|weekends)';
/** Numbers and cron's signs, or the three letters of a month or a weekday. */
const CRON_FIELD = '([-0-9*?,/#()LH]|[a-zA-Z]{3})+';
/** What a cron pattern looks like. Only the parser knows whether its numbers are in range and name a real day. */
const CRON_SHAPE: RegExp = new RegExp(String.raw`^(${CRON_ALIAS}|\s*(${CRON_FIELD}\s+){4,5}${CRON_FIELD}\s*)$`);

/** Undefined for text that is not a length of time of a second or more. */
export function parseDuration(text: string): number | undefined {
  const [, count, unit = ''] = DURATION.exec(text) ?? [];
  const ms = Number(count) * (UNITS.find(([names]) => names.test(unit))?.[1] ?? 0);
  return ms >= SHORTEST_MS ? ms : undefined;
}

/** In milliseconds, for a length of time that has been checked already. */
export function millisecondsOf(text: string): number {
  const ms = parseDuration(text);
  if (ms === undefined) throw new Error(`"${text}" is not a length of time`);
  return ms;
}

/** When a schedule next falls due after `last`, in milliseconds since 1970. Cron patterns are read in UTC. */
export function nextAfter(schedule: string, last: number): number {
  const interval = parseDuration(schedule);
  if (interval !== undefined) return last + interval;
  // Without a seed, an H would stand for another number at each call, so a pattern could pass its check and fail here.
  return CronExpressionParser.parse(schedule, { currentDate: last, tz: 'UTC', hashSeed: schedule }).next().getTime();
}

function isSchedule(text: string): boolean {
  // The parser would fill in missing fields, and so read "30" as a pattern.
  if (!CRON_SHAPE.test(text)) return parseDuration(text) !== undefined;
  try {
    return nextAfter(text, Date.now()) > 0;
  } catch {
    return false;
  }
}

/** `parseDuration` in SQL. It is NULL or false where that gives undefined. */
const SQL_IS_DURATION: string = `(
  SELECT part[1]::numeric * CASE
    ${UNITS.map(([names, ms]) => `WHEN part[2] ~* ${sqlRegex(names)} THEN ${ms}`).join('\n    ')}
  END >= ${SHORTEST_MS}
  FROM regexp_match(${SQL_TEXT}, ${sqlRegex(DURATION)}, 'i') AS part)`;

export const duration: OptionType<string> = {
  schema: z.string().refine((text) => parseDuration(text) !== undefined),
  jsonType: 'string',
  sqlCheck: SQL_IS_DURATION,
  requirement: 'must be a length of time, such as 90s, 6h or 7d',
  fromFlag: ([text]) => text,
  toFlag: (text) => [text],
};

/** A length of time, or a cron pattern. */
export const schedule: OptionType<string> = {
  ...duration,
  schema: z.string().refine(isSchedule),
  sqlCheck: `${SQL_TEXT} ~ ${sqlRegex(CRON_SHAPE)} OR ${SQL_IS_DURATION}`,
  requirement: 'must be an interval, such as 30s or 6h, or a cron pattern, such as "0 3 * * *"',
};
