import { expect, test } from 'vitest';
import { DEFAULT_TIMING, dueTasks, isBackingOff, type MirrorState, type TaskHistory } from '../../../jobs/due.js';
import { withoutPassword } from '../../../jobs/redis.js';
import { millisecondsOf, schedule } from '../../../sync/options/schedule.js';

const NOON = Date.UTC(2030, 0, 1, 12);
const HOUR = 3_600_000;

function dueAfter(ms: number, state: Partial<MirrorState>, history: Partial<TaskHistory> = {}) {
  const mirror = { options: {}, liveRows: 0, wanted: false, ...state };
  return dueTasks(mirror, { since: NOON, began: { refresh: NOON }, ...history }, DEFAULT_TIMING, NOON + ms);
}

test('a refresh is due by interval, by log length and on request', () => {
  expect(dueAfter(29_000, { liveRows: 9999 })).toEqual([]);
  expect(dueAfter(30_000, {})).toEqual(['refresh']);
  expect(dueAfter(0, { liveRows: 10_000 })).toEqual(['refresh']);
  expect(dueAfter(0, { wanted: true })).toEqual(['refresh']);
  expect(dueAfter(HOUR, { liveRows: 10_000, options: { refreshSchedule: '2h', refreshAfter: 10_001 } })).toEqual([]);
  expect(dueAfter(-HOUR, {})).toContain('refresh');
});

test('cron patterns are in UTC, and a missed time is made up for once', () => {
  const options = {
    refreshSchedule: '9w',
    purgeWithin: '9w',
    compactSchedule: '0 15 * * *',
    sidecarSchedule: '@daily',
  };
  expect(dueAfter(3 * HOUR - 1, { options })).toEqual([]);
  expect(dueAfter(3 * HOUR, { options })).toEqual(['compact']);
  expect(dueAfter(100 * HOUR, { options })).toEqual(['compact', 'sidecars']);
  const began = { refresh: NOON, compact: NOON + 100 * HOUR, sidecars: NOON + 100 * HOUR };
  expect(dueAfter(101 * HOUR, { options }, { began })).toEqual([]);
});

test('a purge starts well within a day, whatever the refresh schedule', () => {
  const options = { refreshSchedule: '7d' };
  expect(dueAfter(17 * HOUR, { options })).toEqual([]);
  expect(dueAfter(18 * HOUR, { options })).toEqual(['purge']);
});

test('the wait after a failure doubles, up to five minutes', () => {
  const waits = (count: number, ms: number) =>
    isBackingOff({ since: 0, began: {}, failures: { count, at: NOON } }, DEFAULT_TIMING, NOON + ms);
  expect([waits(1, 1999), waits(1, 2000), waits(3, 7999), waits(3, 8000)]).toEqual([true, false, true, false]);
  expect([waits(5000, 299_999), waits(5000, 300_000)]).toEqual([true, false]);
});

test('schedules are read as people write them', () => {
  expect(['90s', '1.5 Hours', ' 2min', '1d'].map(millisecondsOf)).toEqual([90_000, 1.5 * HOUR, 120_000, 24 * HOUR]);
  for (const text of ['5m', '*/5 * * * *', '0 3 * * MON', '@hourly'])
    expect(schedule.schema.safeParse(text).success).toBe(true);
  for (const text of ['', '30', '0s', '5 parsecs', '* * *', '61 * * * *', '0 0 30 2 *', '@sometimes']) {
    expect(schedule.schema.safeParse(text).success, text).toBe(false);
  }
});

test('a password that Redis echoes is hidden, also if the URL escapes it', () => {
  expect(withoutPassword("unknown command 'auth': 'p@s+s'", 'redis://:p%40s+s@localhost')).toBe(
    "unknown command 'auth': '***'",
  );
});
