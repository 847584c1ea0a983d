-- The tables that the golden queries read. Only their definitions matter, so nearly all are empty.
CREATE TYPE status AS ENUM ('open', 'paid', 'void');
CREATE TYPE place AS (city text, street xml);

CREATE TABLE customers (id int PRIMARY KEY, name text, country text COLLATE "C", home place);
CREATE TABLE orders (
  id bigint PRIMARY KEY, customer int, status status, total numeric(12,2), weight float8,
  day date, placed timestamptz, note text, tags text[], details jsonb
);
CREATE TABLE lines (order_id bigint, product int, quantity int);
CREATE TABLE notes (tenant int, stars int, body text);

CREATE VIEW paid_orders WITH (security_barrier) AS SELECT id, customer, note FROM orders WHERE status = 'paid';
ALTER TABLE notes ENABLE ROW LEVEL SECURITY;
CREATE POLICY own_notes ON notes USING (tenant = current_setting('app.tenant')::int);

CREATE AGGREGATE product(numeric) (sfunc = numeric_mul, stype = numeric);

-- These two are not mirrored. The first is small enough to be sent along with a query, and the second is not.
CREATE TABLE regions (country text COLLATE "C", region int);
CREATE TABLE archive AS SELECT n AS id, repeat(md5(n::text), 10) AS filler FROM generate_series(1, 5000) n;
