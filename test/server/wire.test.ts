import pg from 'pg';
import { beforeAll, expect, test } from 'vitest';
import { fileDatabase } from '../support/database.js';

const db = await fileDatabase();
let password: string;

beforeAll(async () => {
  await db.serve('--no-refresh');
  const [mapping] = await db.query(
    "SELECT option_value FROM pg_user_mappings, pg_options_to_table(umoptions) WHERE option_name = 'password'",
  );
  password = mapping?.option_value;
});

async function connect(secret: string) {
  const client = new pg.Client({ host: '127.0.0.1', port: db.port, user: 'sift', password: secret });
  client.on('error', () => {});
  await client.connect();
  return client;
}

test('a wrong password is refused', async () => {
  await expect(connect(`${password}x`)).rejects.toMatchObject({ code: '28P01' });
});

test('SQL is refused', async () => {
  await expect((await connect(password)).query('SELECT 1')).rejects.toThrow(/plans, never SQL/);
});

test('a call of another version is declined, and the connection lives on', async () => {
  const client = await connect(password);
  for (const version of ['0.0.1', '999.0.0']) {
    const { rows } = await client.query({
      text: 'sift',
      values: [JSON.stringify({ call: 'plan', version })],
      types: { getTypeParser: () => String },
    });
    expect(JSON.parse(rows[0].reply)).toMatchObject({ reply: 'declined', reason: { code: 'version' } });
  }
  await client.end();
});
