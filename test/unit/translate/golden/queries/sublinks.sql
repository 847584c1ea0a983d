-- case exists
SELECT id FROM customers c WHERE EXISTS (SELECT FROM orders WHERE customer = c.id);

-- case not-in
SELECT id FROM customers WHERE id NOT IN (SELECT customer FROM orders);

-- case row-in-becomes-exists
SELECT id FROM orders WHERE (id, customer) IN (SELECT order_id, product FROM lines);

-- case correlated-scalar
SELECT id, (SELECT max(day) FROM orders WHERE customer = c.id) FROM customers c WHERE country = 'NZ';

-- case sorted-array
SELECT ARRAY(SELECT product FROM lines WHERE order_id = o.id ORDER BY quantity) FROM orders o WHERE customer = 1;

-- case subquery-stays-out-of-a-lambda
SELECT c.id, o.id
FROM customers c LEFT JOIN orders o ON (SELECT max(country) FROM regions WHERE region = c.id + o.customer) = ANY (o.tags);
