-- case table-without-a-mirror
SELECT count(*) FROM orders JOIN archive USING (id);

-- case bare-scan
SELECT id FROM orders;

-- case bare-scan-when-forced
-- set sift.min_cost = 0
SELECT id FROM orders;

-- case aggregate-without-a-kernel
SELECT product(total) FROM orders WHERE customer = 1;

-- case volatile-function
SELECT count(*) FROM orders WHERE random() < 0.5;

-- case type-that-cannot-leave-postgres
SELECT home FROM customers WHERE id < 10;

-- case subqueries-are-cut-where-the-statement-cannot-be
WITH RECURSIVE steps (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM steps WHERE n < 3)
SELECT n, (SELECT count(*) FROM orders), (SELECT sum(quantity) FROM lines) FROM steps;

-- case correlated-subquery-over-a-bare-scan
SELECT id, (SELECT max(day) FROM orders WHERE customer = c.id) FROM customers c;
