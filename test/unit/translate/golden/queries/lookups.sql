-- case nested-calls-make-one-lookup
SELECT count(*) FROM orders WHERE quote_ident(quote_ident(note)) = 'Gift' AND id > 100;

-- case lookup-on-one-side-of-a-join
SELECT count(*) FROM orders o JOIN customers c ON quote_ident(c.name) = o.note;

-- case ranks-for-a-linguistic-order
SELECT customer, max(note) FROM orders GROUP BY 1;

-- case rows-of-a-function
SELECT count(word) FROM orders, regexp_split_to_table(note, ' ') word;

-- case postgres-finishes-a-few-groups
SELECT to_char(sum(total), '999G999') FROM orders GROUP BY status;

-- case an-aggregate-of-the-user
SELECT status, product(total ORDER BY id) FROM orders WHERE customer = 1 GROUP BY 1;
