import type { Database } from '../../../tools/sandbox/database.js';

/** Each object of the extension, with its definition and privileges, in a form that compares between databases. */
export async function extensionCatalog(db: Database) {
  const rows = await db.query<{ object: string; definition: unknown }>(`
    SELECT pg_describe_object(d.classid, d.objid, 0) AS object, jsonb_strip_nulls(jsonb_build_object(
      'function', CASE WHEN p.prokind <> 'a' THEN pg_get_functiondef(p.oid) END,
      'privileges', (SELECT array_agg(item::text ORDER BY item::text) FROM unnest(
        coalesce(p.proacl, acldefault('f', p.proowner), c.relacl, acldefault('r', c.relowner), n.nspacl)) item),
      'relation', c.relkind::text || c.relpersistence::text || coalesce(c.reloptions::text, ''),
      'view', pg_get_viewdef(c.oid),
      'columns', (SELECT array_agg(attname || ' ' || format_type(atttypid, atttypmod) ORDER BY attnum)
        FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0),
      'triggers', (SELECT array_agg(tgenabled::text || pg_get_triggerdef(oid) ORDER BY tgname) FROM pg_trigger WHERE tgrelid = c.oid),
      'dumped', e.extcondition[array_position(e.extconfig, c.oid)],
      'event', t.evtevent || t.evtenabled::text || t.evtfoid::regproc || coalesce(t.evttags::text, ''),
      'comment', (SELECT description FROM pg_description WHERE objoid = d.objid AND classoid = d.classid AND objsubid = 0)
    )) AS definition
    FROM pg_extension e JOIN pg_depend d ON d.refobjid = e.oid AND d.deptype = 'e'
      LEFT JOIN pg_proc p ON d.classid = 'pg_proc'::regclass AND p.oid = d.objid
      LEFT JOIN pg_class c ON d.classid = 'pg_class'::regclass AND c.oid = d.objid
      LEFT JOIN pg_namespace n ON d.classid = 'pg_namespace'::regclass AND n.oid = d.objid
      LEFT JOIN pg_event_trigger t ON d.classid = 'pg_event_trigger'::regclass AND t.oid = d.objid
    WHERE e.extname = 'sift_fdw'`);
  return Object.fromEntries(rows.map(({ object, definition }) => [object, definition]));
}
