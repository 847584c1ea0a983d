-- case inner-join-with-filters-on-each-side
SELECT o.id, c.name FROM orders o JOIN customers c ON c.id = o.customer WHERE c.country = 'NZ' AND o.total > 100;

-- case right-join-becomes-left
SELECT c.id, o.id FROM orders o RIGHT JOIN customers c ON c.id = o.customer AND o.status = 'open';

-- case full-join
SELECT c.id, o.id FROM customers c FULL JOIN orders o ON o.customer = c.id;

-- case lateral-left-join
SELECT c.id, last.day
FROM customers c
LEFT JOIN LATERAL (SELECT day FROM orders WHERE customer = c.id ORDER BY day DESC LIMIT 1) last ON true;

-- case unused-left-join-is-dropped
SELECT count(*)
FROM orders o LEFT JOIN (SELECT order_id, sum(quantity) FROM lines GROUP BY 1) l ON l.order_id = o.id;

-- case function-in-from
SELECT o.id, t.tag, t.n FROM orders o, unnest(o.tags) WITH ORDINALITY t (tag, n);

-- case values
SELECT c.id, v.rate FROM customers c JOIN (VALUES (1, 0.5), (2, 1.25)) v (id, rate) USING (id);

-- case small-table-without-a-mirror
SELECT r.region, count(*) FROM customers JOIN regions r USING (country) GROUP BY 1;
