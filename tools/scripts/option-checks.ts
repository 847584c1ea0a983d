// Writes sql/43-options.sql: what `sift.add()` needs to know of each entry in the registry of mirror options.
import pg from 'pg';
import { OPTION_ENTRIES } from '../../sync/options/registry.js';

export function optionChecks(): string {
  const rows = OPTION_ENTRIES.map(
    ([name, { type, setBy }]) => `(${[name, type.jsonType, setBy, type.requirement].map(pg.escapeLiteral).join(', ')})`,
  );
  // Options of one type share a branch.
  const branches = [...new Set(OPTION_ENTRIES.map(([, { type }]) => type.sqlCheck))].map((check) => {
    const names = OPTION_ENTRIES.filter(([, { type }]) => type.sqlCheck === check).map(([name]) => name);
    return `WHEN name IN (${names.map(pg.escapeLiteral).join(', ')}) THEN\n${check}`.replaceAll('\n', '\n    ');
  });
  return `
-- Generated from sync/options/registry.ts by \`npm run generate\`.  Do not edit.

-- The options that sift.add() takes.  A requirement follows the option's name in the error for a bad value.
CREATE OR REPLACE FUNCTION sift.known_options(OUT name text, OUT json_type text, OUT set_by text, OUT requirement text)
RETURNS SETOF record LANGUAGE sql IMMUTABLE
BEGIN ATOMIC
  VALUES
    ${rows.join(',\n    ')};
END;

-- Whether the option may have this value, as far as SQL can judge.  The value must be of the option's JSON type.
CREATE OR REPLACE FUNCTION sift.option_accepts(name text, value jsonb) RETURNS boolean
LANGUAGE sql IMMUTABLE
RETURN CASE
  ${branches.join('\n  ')}
END IS TRUE;
`;
}
