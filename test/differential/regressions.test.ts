// What the generated queries have found, reduced.
import { test } from 'vitest';
import { expectPushed } from '../support/compare.js';
import { fileDatabase } from '../support/database.js';
import { createQueryTables } from './queries/schema.js';

const db = await fileDatabase();
await createQueryTables(db);

test.for([
  [
    'a lookup is not consulted for rows that an earlier filter removed',
    'SELECT sum(n) FROM worn WHERE num_nulls(d, tiny) + k BETWEEN cardinality(list || tiny) AND nullif(n, tiny)',
  ],
] as const)('%s', async ([, sql]) => {
  await expectPushed(db, sql);
});
