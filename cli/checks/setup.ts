// Checks that what `sift install` and `sift init` set up is still in place.
import { z } from 'zod';
import { VERSION } from '../../protocol/calls.js';
import { extensionVersion, isStandby, type SyncSession, UPGRADE } from '../../sync/database/session.js';
import { hasStandbys, preloadedFor, rolesWithoutPreload } from '../preload.js';
import { type Diagnosis, ok, problem, unchecked, warning } from './diagnosis.js';

const INSTALL = "Run `sudo sift install` on the database's machine.";

export async function checkShim(session: SyncSession): Promise<Diagnosis> {
  const installed = await session.value(
    z.string().optional(),
    "SELECT default_version FROM pg_available_extensions WHERE name = 'sift_fdw'",
  );
  if (installed === undefined) return problem('shim', 'it is not installed in this PostgreSQL', INSTALL);
  const created = await extensionVersion(session);
  if (created === undefined) return problem('shim', 'this database does not have the extension', 'Run `sift init`.');
  const library = await session.value(z.string(), 'SELECT sift.version()').catch(() => undefined);
  if (library === undefined) return problem('shim', 'its library cannot be loaded', INSTALL);
  if ([installed, created, library].every((version) => version === VERSION)) return ok('shim', `version ${VERSION}`);
  const versions = `library ${library}, installed scripts ${installed}, extension ${created}, this command ${VERSION}`;
  return problem('shim', `the versions differ: ${versions}`, UPGRADE);
}

export async function checkPreload({ client }: SyncSession): Promise<Diagnosis[]> {
  const scope = await preloadedFor(client);
  if (scope === 'nobody') {
    return [
      problem('preload', 'sessions do not load the shim, as after a restore', 'Run `sift init`, then reconnect.'),
    ];
  }
  if (scope !== 'everybody') return [ok('preload', `for ${scope.join(', ')}`)];
  const leftOut = await rolesWithoutPreload(client);
  if (leftOut.length === 0) return [ok('preload', 'for new sessions; those older than `sift init` must reconnect')];
  const message = `these roles have their own session_preload_libraries or dynamic_library_path, without sift: ${leftOut.join(', ')}`;
  return [warning('preload', message, 'Run `sift init --role <name>` for each that should use sift.')];
}

export async function checkSettings(session: SyncSession): Promise<Diagnosis[]> {
  const off = await session.column(
    z.string(),
    `SELECT CASE setrole WHEN 0 THEN 'DATABASE ' || quote_ident(datname) ELSE 'ROLE ' || setrole::regrole
         || CASE setdatabase WHEN 0 THEN '' ELSE ' IN DATABASE ' || quote_ident(datname) END END
     FROM pg_db_role_setting, unnest(setconfig) AS entry, pg_database d
     WHERE datname = current_database() AND setdatabase IN (0, d.oid) AND entry ~* '^sift\\.enabled=(of|f|n|0)'`,
  );
  return off.map((scope) =>
    warning('settings', `sift.enabled is off for ${scope}`, `ALTER ${scope} RESET sift.enabled`),
  );
}

export async function checkForeignTables(session: SyncSession): Promise<Diagnosis[]> {
  const disabled = await session.column(
    z.string(),
    "SELECT evtname FROM pg_event_trigger WHERE starts_with(evtname, 'sift_') AND evtenabled <> 'A'",
  );
  const astray = await session.rows(
    z.object({ name: z.string(), orphan: z.boolean() }),
    `SELECT foreign_table::text AS name, heap_table IS NULL AS orphan FROM sift.foreign_tables
     WHERE heap_table IS NULL OR sift.column_changes(foreign_table, heap_table) IS NOT NULL ORDER BY 1`,
  );
  const check = 'foreign-tables';
  return [
    ...disabled.map((name) =>
      warning(check, `event trigger ${name} does not always fire`, `ALTER EVENT TRIGGER ${name} ENABLE ALWAYS`),
    ),
    ...astray.map(({ name, orphan }) =>
      orphan
        ? warning(check, `${name} has lost its heap table`, `DROP FOREIGN TABLE ${name}`)
        : problem(check, `${name} lacks a change to its heap table's columns`, 'SELECT sift.follow_heap_tables()'),
    ),
  ];
}

export async function checkStandbys(session: SyncSession): Promise<Diagnosis[]> {
  if (await isStandby(session)) {
    return [
      unchecked(
        'standbys',
        'this is a standby, which cannot see the refresher',
        'Run `sift doctor` on the primary too.',
      ),
    ];
  }
  if (!(await hasStandbys(session.client))) return [];
  const message = 'after a failover to a standby that lacks the shim, writes to mirrored tables fail';
  return [unchecked('standbys', message, 'Run `sift doctor` with DATABASE_URL set to each standby.')];
}
