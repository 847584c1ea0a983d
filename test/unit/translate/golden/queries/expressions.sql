-- case filter-and-compute
SELECT id, customer + 1 FROM orders WHERE day >= '2024-01-01' AND status = 'paid';

-- case parameters-that-postgres-evaluates
SELECT count(*) FROM orders WHERE customer = $1 AND placed > now() - interval '1 day';

-- case quotes-in-a-literal
SELECT id FROM customers WHERE name = 'O''Brien';

-- case case-guards-a-division
SELECT CASE WHEN quantity <> 0 THEN product / quantity END FROM lines WHERE product > 0;

-- case or-guards-an-operand-that-may-raise
SELECT order_id FROM lines WHERE quantity = 0 OR product / quantity > 2;

-- case in-list-and-any
SELECT id FROM orders WHERE customer IN (1, 2, 3) AND note = ANY (tags);

-- case numeric-arithmetic
SELECT round(total * 1.2, 1), coalesce(total, 0), nullif(customer, 0) FROM orders WHERE id < 10;

-- case dates
SELECT date_trunc('month', placed), extract(year FROM day), day + 7 FROM orders WHERE id < 10;

-- case jsonb-member
SELECT details -> 'gift' FROM orders WHERE details @> '{"rush": true}';
