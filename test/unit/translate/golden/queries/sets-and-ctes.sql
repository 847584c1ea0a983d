-- case union-all-converts-its-arms
SELECT id FROM orders UNION ALL SELECT id FROM customers;

-- case union-of-three
SELECT customer FROM orders UNION ALL SELECT id FROM customers UNION SELECT product FROM lines;

-- case except-all
SELECT customer FROM orders EXCEPT ALL SELECT id FROM customers;

-- case intersect
SELECT customer FROM orders INTERSECT SELECT id FROM customers;

-- case cte-read-once
WITH big AS (SELECT id, customer, upper(note) FROM orders WHERE total > 1000) SELECT count(customer) FROM big;

-- case cte-read-twice
WITH daily AS (SELECT day, count(*) AS n FROM orders GROUP BY 1)
SELECT a.day, a.n - b.n FROM daily a JOIN daily b ON b.day = a.day - 1;
