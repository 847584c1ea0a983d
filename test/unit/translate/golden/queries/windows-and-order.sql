-- case two-calls-share-a-window
SELECT id, rank() OVER w, lag(day) OVER w FROM orders WINDOW w AS (PARTITION BY customer ORDER BY day);

-- case range-frame-with-an-offset
SELECT count(*) OVER (ORDER BY day RANGE interval '7 days' PRECEDING) FROM orders;

-- case top-n
SELECT id FROM orders ORDER BY total DESC, id LIMIT 10 OFFSET 20;

-- case with-ties
SELECT id FROM orders ORDER BY day FETCH FIRST 3 ROWS WITH TIES;

-- case distinct-on
SELECT DISTINCT ON (customer) customer, id FROM orders ORDER BY customer, day DESC;

-- case linguistic-sort-stays-in-postgres
SELECT name, count(*) FROM customers GROUP BY 1 ORDER BY 1;

-- case leading-sort-key-narrows-a-top-n
SELECT note, count(*) FROM orders GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 5;
