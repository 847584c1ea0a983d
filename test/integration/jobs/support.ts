import { expect, onTestFinished } from 'vitest';
import { DEFAULT_TIMING, type JobTiming } from '../../../jobs/due.js';
import type { JobEvent } from '../../../jobs/events.js';
import type { JobConfig } from '../../../jobs/job.js';
import { runJobs } from '../../../jobs/work.js';
import type { Database } from '../../../tools/sandbox/database.js';
import { targetOf } from '../../support/mirrors.js';

const HOUR = 3_600_000;

export function eventually<T>(read: () => T) {
  return expect.poll(read, { timeout: 40_000, interval: 100 });
}

/** Runs jobs in this process until the test ends. */
export function startWork(
  db: Database,
  { redisUrl, sizes, ...timing }: Partial<JobTiming & Pick<JobConfig, 'redisUrl' | 'sizes'>> = {},
) {
  const events: JobEvent[] = [];
  const controller = new AbortController();
  const working = runJobs({
    target: targetOf(db),
    timing: { ...DEFAULT_TIMING, pollMs: 100, intervalMs: HOUR, longMs: HOUR, ...timing },
    redisUrl,
    sizes,
    report: (event) => events.push(event),
    signal: controller.signal,
  });
  const stop = () => {
    controller.abort();
    return working;
  };
  onTestFinished(stop);
  const of = <Kind extends JobEvent['kind']>(kind: Kind) =>
    events.filter((event): event is JobEvent & { kind: Kind } => event.kind === kind);
  return { events, of, stop };
}

/** Makes every copy of pages from a table whose name starts with "slow" wait, until `open` or the end of the test. */
export async function holdBuilds(db: Database) {
  const gate = await db.connect();
  await gate.query(`SELECT pg_advisory_lock(1, 1);
    DO $do$ DECLARE f pg_proc; BEGIN
      IF EXISTS (SELECT FROM pg_proc WHERE proname = 'real_read_pages') THEN RETURN; END IF;
      SELECT * INTO f FROM pg_proc WHERE oid = 'sift.read_pages'::regproc;
      ALTER FUNCTION sift.read_pages RENAME TO real_read_pages;
      EXECUTE format('CREATE FUNCTION sift.read_pages(%s) RETURNS SETOF bytea LANGUAGE plpgsql STABLE AS $$ BEGIN
          WHILE $1::text LIKE ''public.slow%%'' AND NOT pg_try_advisory_xact_lock_shared(1, 1) LOOP
            PERFORM pg_sleep(0.2);
          END LOOP;
          RETURN QUERY SELECT sift.real_read_pages(%s);
        END $$', pg_get_function_arguments(f.oid), (SELECT string_agg('$' || n, ', ') FROM generate_series(1, f.pronargs) n));
    END $do$`);
  const open = async () => void (await gate.query('SELECT pg_advisory_unlock_all()'));
  onTestFinished(open);
  const waiting = async () =>
    (await db.query("SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'"))
      .length;
  return { open, waiting };
}

export async function pendingRequests(db: Database) {
  return (await db.query('SELECT FROM sift.requests')).length;
}
