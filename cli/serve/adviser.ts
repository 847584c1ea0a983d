// Lets the server answer sift.suggest() with the checks in insight/.
import { DUCKDB_SHARE, MS_PER_COST } from '../../insight/advice/findings.js';
import { assessFragment } from '../../insight/advice/fragment.js';
import { assessStatement } from '../../insight/advice/statement.js';
import type { Adviser } from '../../server/explain/describe.js';
import { execute } from '../../server/run/statements.js';

export const adviser: Adviser = {
  statement: assessStatement,
  fragment: (context, description, { advise, explain, unknownParameters }) =>
    assessFragment({
      ...description,
      workspace: context.workspace,
      pending: description.tables.map(({ liveRows }) => liveRows),
      ms: (advise?.cost ?? 0) * MS_PER_COST * DUCKDB_SHARE,
      showsValues: true,
      sampled: unknownParameters.length > 0,
      guarded: explain.guarded,
      query: async (sql) => (await execute(context, sql)).getRows(),
    }),
};
