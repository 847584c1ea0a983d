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
  FROM generate_series(1, ${ORDERS}) AS id, LATERAL (SELECT hashint4(id) & 2147483647 AS h) AS random;`;

export const QUERIES: Readonly<Record<string, string>> = {
  'revenue by status': 'SELECT status, count(*), sum(total), avg(total) FROM orders GROUP BY 1 ORDER BY 1',
  'revenue by year': 'SELECT extract(year FROM placed_on), sum(total), max(total) FROM orders GROUP BY 1 ORDER BY 1',
  'customers by plan': `
    SELECT t.plan, count(DISTINCT o.customer_id), sum(o.total)
    FROM orders o JOIN tenants t ON t.id = o.tenant_id GROUP BY 1 ORDER BY 1`,
  'top ten customers': `
    SELECT customer_id, sum(total) FROM orders WHERE status <> 'refunded' GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10`,
};

export const WRITES: readonly string[] = [
  "INSERT INTO orders VALUES (0, 1, 42, 'disputed', 99999.99, '2026-01-01')",
  "UPDATE orders SET status = 'refunded' WHERE id BETWEEN 1 AND 500",
  'DELETE FROM orders WHERE id BETWEEN 501 AND 600',
];
