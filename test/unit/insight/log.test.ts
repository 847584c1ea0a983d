import { DuckDBInstance } from '@duckdb/node-api';
import { expect, test } from 'vitest';
import { createLog } from '../../../insight/log.js';

test('an error is logged with its text only at the debug level', async () => {
  const connection = await (await DuckDBInstance.create()).connect();
  const failure = await connection.run("SELECT 'secret'::int").catch((error) => error);
  const logged = (level: string) => {
    const lines: string[] = [];
    const log = createLog(level, { write: (line) => lines.push(line) });
    log.error(failure, 'failed');
    log.warn({ message: failure.message }, 'a job failed');
    log.error(new SyntaxError('Cannot convert secret to a BigInt'), 'failed');
    log.warn({ message: 'Out of Memory Error: could not allocate' }, 'a job failed');
    return lines.join('');
  };
  expect(logged('debug')).toContain('secret');
  expect(logged('info')).not.toContain('secret');
  expect(logged('info')).toMatch(/Conversion Error[\s\S]*could not allocate/);
});
