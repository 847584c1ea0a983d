-- case comparison-goes-below-a-policy
-- set ROLE pg_read_all_data
SELECT count(*) FROM notes WHERE stars = 5;

-- case what-may-raise-stays-above-a-policy
-- set ROLE pg_read_all_data
SELECT count(*) FROM notes WHERE 10 / stars > 2;

-- case lookup-sees-only-what-a-barrier-view-shows
SELECT count(*) FROM paid_orders WHERE quote_ident(note) = 'Gift';

-- case lookup-stays-above-a-subquery
SELECT count(*)
FROM (SELECT c.name FROM customers c JOIN orders o ON o.customer = c.id) buyers
WHERE quote_ident(name) = 'Ann';
