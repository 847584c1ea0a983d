// A table for each grade, with three columns for each pool. Its rows hold every pair of the first two columns' values.
import type { Serving } from '../../../../tools/sandbox/command.js';
import type { Database } from '../../../../tools/sandbox/database.js';
import { sqlLiteral } from '../contest.js';
import { Random } from '../random.js';
import { GRADES, type Grade, POOLS, typeOf, valuesOf } from './pools.js';

/** How many of a pool's values a table holds. */
export const SIDE = 16;
export const ROWS = SIDE * SIDE;
/** The values of the column `g`, by which aggregates and windows are grouped. */
export const GROUPS = 48;
const SLOTS = [0, 1, 2];

export function columnOf(pool: string, argument: number): string {
  return `${pool}_${argument % SLOTS.length}`;
}

function createTable(grade: Grade): string {
  const random = new Random(grade);
  const shuffled = (bound: number) => `('{${Array.from({ length: ROWS }, () => random.below(bound))}}'::int[])[id + 1]`;
  const positions = [`id % ${SIDE}`, `id / ${SIDE}`, 'third'];
  const columns = Object.keys(POOLS).flatMap((pool) => {
    const values = valuesOf(pool, grade).map((value) => sqlLiteral(value, 'text'));
    const text = (slot: number) => `(ARRAY[${values}])[1 + ${positions[slot]} % ${values.length}]`;
    return SLOTS.map((slot) => `${text(slot)}::${typeOf(pool)} AS ${columnOf(pool, slot)}`);
  });
  return `CREATE TABLE ${grade} AS SELECT id, ${shuffled(GROUPS)} AS g, ${columns}
    FROM generate_series(0, ${ROWS - 1}) id, LATERAL (SELECT ${shuffled(SIDE)} AS third) t;
    CREATE INDEX ON ${grade} (id); CREATE INDEX ON ${grade} (g); ANALYZE ${grade} (id, g)`;
}

/** `raising(query, n)` runs a query for each `key` below n, and lists those that raise. */
const RAISING = `CREATE FUNCTION raising(query text, keys int) RETURNS json LANGUAGE plpgsql AS $$
BEGIN
  EXECUTE format('DO %L', format('
    DECLARE raised jsonb := ''{}''; printed text;
    BEGIN
      FOR wanted IN 0..%s LOOP
        BEGIN
          SELECT max(q::text) INTO printed FROM (%s) q;
        EXCEPTION WHEN OTHERS THEN raised := raised || jsonb_build_object(wanted, SQLSTATE);
        END;
      END LOOP;
      PERFORM set_config(''test.raised'', raised::text, true);
    END', keys - 1, query));
  RETURN current_setting('test.raised');
END $$`;

export async function createPoolTables(db: Database): Promise<Serving> {
  await db.query(
    `CREATE EXTENSION citext; CREATE TYPE place AS (city text, zip int);
    CREATE TYPE mood AS ENUM (${POOLS.mood?.everyday.map((label) => `'${label}'`)}); ${RAISING}`,
  );
  for (const grade of GRADES) await db.query(createTable(grade));
  return db.accelerate();
}
