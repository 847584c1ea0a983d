// The tables of the soak, and what is done to them. They keep their size, so that any growth is sift's.
import fc from 'fast-check';

const ROWS = 20_000;
export const WRITERS = 4;

export const SCHEMA = `
  CREATE TABLE orders (id int PRIMARY KEY, status text, total numeric(10, 2), quantity int) WITH (fillfactor = 50);
  INSERT INTO orders SELECT g, 's' || g % 5, g % 997 / 7.0, g % 13 FROM generate_series(1, ${ROWS}) g;
  CREATE TABLE events (id int, day int, weight int) PARTITION BY RANGE (day);
  CREATE TABLE events_early PARTITION OF events FOR VALUES FROM (0) TO (10) WITH (fillfactor = 30);
  CREATE TABLE events_late PARTITION OF events FOR VALUES FROM (10) TO (20) WITH (fillfactor = 30);
  CREATE INDEX ON events (id);
  INSERT INTO events SELECT g, g % 20, g % 101 FROM generate_series(1, ${ROWS}) g;
  ANALYZE`;

/** Each writer has rows of its own and takes one table at a time, so only sift could make a transaction fail. */
export function transactionsOf(writer: number) {
  const id = fc.noBias(fc.nat(ROWS / WRITERS - 1)).map((n) => n * WRITERS + writer + 1);
  return fc.tuple(id, fc.nat(5), fc.constantFrom('COMMIT', 'COMMIT', 'COMMIT', 'ROLLBACK')).map(([id, kind, end]) => {
    const statements = [
      `UPDATE orders SET total = (total + 1.01) % 500, status = 's' || ${id % 7} WHERE id = ${id}`,
      `UPDATE orders SET quantity = (quantity + 1) % 50 WHERE id BETWEEN ${id} AND ${id + 40} AND id % ${WRITERS} = ${id % WRITERS}`,
      `DELETE FROM orders WHERE id = ${id}; INSERT INTO orders (id, status, total, quantity) VALUES (${id}, 'new', 1, 1)`,
      `UPDATE events SET day = (day + 7) % 20 WHERE id = ${id}`,
      `DELETE FROM events WHERE id = ${id}; INSERT INTO events VALUES (${id}, ${id % 20}, NULL)`,
      `SAVEPOINT s; UPDATE events SET weight = -1 WHERE id = ${id}; ROLLBACK TO s`,
    ];
    return `BEGIN; ${statements[kind]}; ${end}`;
  });
}

/** In turn, for ever. */
export const MIGRATIONS = [
  "ALTER TABLE orders ADD note text DEFAULT 'none'",
  'CREATE TABLE events_next PARTITION OF events FOR VALUES FROM (20) TO (30); INSERT INTO events VALUES (0, 25, 1)',
  'ALTER TABLE orders ALTER quantity TYPE bigint',
  'ALTER TABLE orders RENAME note TO remark',
  'VACUUM FULL events_early',
  'TRUNCATE events_next',
  'ALTER TABLE orders DISABLE TRIGGER ALL; UPDATE orders SET quantity = 0 WHERE id < 9; ALTER TABLE orders ENABLE TRIGGER ALL',
  'ALTER TABLE events DETACH PARTITION events_next; DROP TABLE events_next',
  'ALTER TABLE orders DROP remark',
  'ALTER TABLE orders ALTER quantity TYPE int',
];

export const QUERIES = fc
  .tuple(fc.constantFrom('public', 'fast'), fc.nat(19), fc.nat(4))
  .map(
    ([schema, n, kind]) =>
      [
        `SELECT status, count(*), sum(total), avg(quantity) FROM ${schema}.orders GROUP BY 1`,
        `SELECT day, count(*), sum(weight), max(id) FROM ${schema}.events GROUP BY 1`,
        `SELECT count(*), sum(id) FROM ${schema}.events WHERE day >= ${n}`,
        `SELECT id, total FROM ${schema}.orders WHERE quantity > ${n} ORDER BY total DESC, id LIMIT 10`,
        `SELECT status, sum(weight * total) FROM ${schema}.orders JOIN ${schema}.events USING (id) WHERE day = ${n} GROUP BY 1`,
      ][kind] as string,
  );
