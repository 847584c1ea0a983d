import { afterAll, inject, onTestFinished } from 'vitest';
import { Database, type DatabaseOptions } from '../../tools/sandbox/database.js';

/** A fresh database for a whole file: `const db = await fileDatabase()` at its top. */
export async function fileDatabase(options?: DatabaseOptions) {
  const database = await Database.create(inject('cluster'), options);
  afterAll(() => database.close());
  return database;
}

/** A fresh database for the running test alone. */
export async function testDatabase(options?: DatabaseOptions) {
  const database = await Database.create(inject('cluster'), options);
  onTestFinished(() => database.close());
  return database;
}

/** Roles belong to the shared cluster, so each is named after the database. */
export async function createRole(database: Database, name: string, attributes = '') {
  const role = `${database.name}_${name}`;
  await database.query(`CREATE ROLE ${role} ${attributes}`);
  return role;
}
