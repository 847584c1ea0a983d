-- case group-and-having
SELECT customer, sum(total), avg(total) FROM orders GROUP BY 1 HAVING count(*) > 5;

-- case distinct-filter-and-order-in-aggregates
SELECT count(DISTINCT product), sum(DISTINCT quantity), array_agg(product ORDER BY quantity) FILTER (WHERE quantity > 1)
FROM lines;

-- case column-that-the-primary-key-determines
SELECT c.id, c.name, count(*) FROM customers c JOIN orders o ON o.customer = c.id GROUP BY c.id;

-- case rollup
SELECT customer, status, grouping(customer, status), count(*) FROM orders GROUP BY ROLLUP (customer, status);

-- case ordered-set-aggregate
SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY quantity) FROM lines;

-- case select-distinct
SELECT DISTINCT customer, day FROM orders;
