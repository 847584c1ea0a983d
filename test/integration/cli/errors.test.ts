import { spawnSync } from 'node:child_process';
import { describe, expect, test } from 'vitest';
import { runSift, SIFT_ENTRY } from '../../../tools/sandbox/command.js';
import { freePort } from '../../../tools/sandbox/port.js';
import { createRole, fileDatabase } from '../../support/database.js';

const db = await fileDatabase({ init: false });
const plain = await createRole(db, 'plain', "LOGIN PASSWORD 'secret'");

function urlWith(changes: Partial<URL>) {
  return { DATABASE_URL: Object.assign(new URL(db.url), changes).href };
}

describe('bad usage exits with 2', () => {
  test.each([
    [[], {}, 'Getting started'],
    [['ad'], {}, 'Did you mean add?'],
    [['add'], {}, 'either the names of tables or --all'],
    [['add', 'orders', '--all'], {}, 'either the names of tables or --all'],
    [['drop'], {}, "missing required argument 'tables'"],
    [['serve', '--fast'], {}, "unknown option '--fast'"],
    [['init'], { SIFT_PORT: '70000' }, 'SIFT_PORT must be between 1 and 65535'],
    [['init'], { DATABASE_URL: 'shop' }, 'DATABASE_URL must look like postgres://'],
  ])('sift %j with %j', async (args, env, message) => {
    expect(await runSift(args, { ...db.env, ...env })).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(message),
    });
  });
});

describe('a failure exits with 1 and says what to do', async () => {
  test.each([
    [
      'PostgreSQL is down',
      urlWith({ port: String(await freePort()) }),
      /ECONNREFUSED.*\nCheck that PostgreSQL is running/,
    ],
    ['no such database', urlWith({ pathname: '/nowhere' }), /"nowhere" does not exist\nCheck the name/],
    ['a wrong password', urlWith({ password: 'mistyped' }), /authentication failed.*\nCheck the user and password/],
    ['not a superuser', urlWith({ username: plain, password: 'secret' }), /is not a superuser\nName a superuser/],
    ['not initialised', {}, /is not set up.*\nRun `sift init`/],
  ])('%s', async (_, env, message) => {
    const { code, stderr } = await runSift(['status'], { ...db.env, ...env });
    expect(code).toBe(1);
    expect(stderr).toMatch(message);
    expect(stderr).not.toMatch(new RegExp(`mistyped|${new URL(db.url).password}`));
  });
});

test("libpq's variables name the database too", async () => {
  const { hostname, port, username, password } = new URL(db.url);
  const env = { PGHOST: hostname, PGPORT: port, PGUSER: username, PGPASSWORD: password, PGDATABASE: db.name };
  const { stderr } = await runSift(['status'], { ...db.env, DATABASE_URL: '', ...env });
  expect(stderr).toContain(`not set up in database "${db.name}"`);
});

test('help exits with 0', async () => {
  expect(await db.sift('--help')).toContain('IMPORT FOREIGN SCHEMA');
  expect(await db.sift('init', '--help')).toContain('SIFT_PORT=7500 sift init');
});

test('a reader that leaves early causes no error', () => {
  const { stderr } = spawnSync('sh', ['-c', '"$0" "$1" add --help | true', process.execPath, SIFT_ENTRY]);
  expect(String(stderr)).toBe('');
});
