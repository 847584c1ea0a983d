// The demo's data and its questions.

export const ORDERS = 1_000_000;

export const SETUP: string = `
  CREATE TABLE tenants (id integer PRIMARY KEY, name text NOT NULL, plan text NOT NULL);
  INSERT INTO tenants
  SELECT id, 'Tenant ' || id, (ARRAY['free', 'starter', 'business', 'enterprise'])[1 + id % 4]
  FROM generate_series(1, 200) AS id;

  CREATE TABLE orders (
    id bigint PRIMARY KEY, tenant_id integer NOT NULL, customer_id integer NOT NULL,
    status text NOT NULL, total numeric(12,2) NOT NULL, placed_on date NOT NULL);
  INSERT INTO orders
  SELECT id, 1 + h % 200, h / 200 % 50000, (ARRAY['paid', 'paid', 'shipped', 'pending', 'refunded'])[1 + h / 7 % 5],
         (500 + h / 11 % 40000) * 0.01, DATE '2023-01-01' + id / 1000
  FROM generate_series(1, ${ORDERS}) AS id, LATERAL (SELECT hashint4(id) & 2147483647 AS h) AS random;
  CREATE SEQUENCE next_order START ${ORDERS + 1};`;

/** `$1` is the first day of the range that a visitor asks for. */
export const QUERIES: Readonly<Record<string, string>> = {
  'revenue by status': `
    SELECT status, count(*), sum(total), avg(total) FROM orders WHERE placed_on >= $1 GROUP BY 1 ORDER BY 1`,
  'revenue by month': `
    SELECT date_trunc('month', placed_on), sum(total) FROM orders WHERE placed_on >= $1 GROUP BY 1 ORDER BY 1`,
  'customers by plan': `
    SELECT t.plan, count(DISTINCT o.customer_id), sum(o.total)
    FROM orders o JOIN tenants t ON t.id = o.tenant_id WHERE placed_on >= $1 GROUP BY 1 ORDER BY 1`,
  'top ten customers': `
    SELECT customer_id, sum(total) FROM orders WHERE placed_on >= $1 AND status <> 'refunded'
    GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10`,
};

/** A day of 2023, which is another for each visitor. */
export function firstDayOf(visitor: number): string {
  return new Date(Date.UTC(2023, 0, 1 + ((visitor * 37) % 365))).toISOString().slice(0, 10);
}

/** A script for pgbench. Half of its writes place an order, and the others change or delete any one. */
export const WRITES: string = `
  \\set kind random(1, 10)
  \\set id random(1, :rows)
  \\if :kind <= 5
  INSERT INTO orders SELECT nextval('next_order'), tenant_id, customer_id, 'pending', total, DATE '2025-09-28'
  FROM orders WHERE id = :id;
  \\elif :kind <= 9
  UPDATE orders SET status = 'refunded' WHERE id = :id;
  \\else
  DELETE FROM orders WHERE id = :id;
  \\endif
`;
