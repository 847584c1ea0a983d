-- case table-without-a-mirror
SELECT count(*) FROM orders JOIN archive USING (id);

-- case bare-scan
SELECT id FROM orders;

-- case bare-scan-when-forced
-- set sift.min_cost = 0
SELECT id FROM orders;

-- case aggregate-without-a-kernel
SELECT json_agg(total::float4) FROM orders WHERE customer = 1;

-- case volatile-function
SELECT count(*) FROM orders WHERE random() < 0.5;

-- case type-that-cannot-leave-postgres
SELECT home FROM customers WHERE id < 10;

-- case subqueries-are-cut-where-the-statement-cannot-be
SELECT n, (SELECT count(*) FROM orders), (SELECT sum(quantity) FROM lines)
FROM ROWS FROM (generate_series(1, 2), generate_series(1, 3)) AS steps (n, m);

-- case correlated-subquery-over-a-bare-scan
SELECT id, (SELECT max(day) FROM orders WHERE customer = c.id) FROM customers c;
