// The SQL is written for each run, from that run's data. Writing it once for everyday data tells the cut
// whether a fragment can run at all, and how many lookups it takes.

import { type Sql, sqlName } from '../kernels/sql.js';
import { chooseEncoding, sampleText, storedValue } from '../kernels/storage.js';
import type { Rows } from '../kernels/value.js';
import { Zone } from '../kernels/zone.js';
import type { Lookup } from '../protocol/calls.js';
import type { PgType } from '../protocol/type.js';
import { emitFragment, type Run } from './emit/fragment.js';
import type { Fragment } from './fragment.js';

const EVERYDAY: Sql = sqlName('everyday');

function everydayRows(types: readonly PgType[]): Rows {
  return { from: EVERYDAY, values: types.map((type) => storedValue(type, chooseEncoding(type, null), 'c')) };
}

/** A run on everyday data, which calls `onLookup` in place of PostgreSQL. */
export function rehearsalOf(fragment: Fragment, forced: boolean, onLookup?: (lookup: Lookup) => void): Run {
  const types = new Map(fragment.program.parameters.map(({ id, type }) => [id, type]));
  return {
    session: { zone: () => Zone.UTC, canonicalOutput: true, forced },
    arithmetic: 'narrow',
    parameters: fragment.parameters.map((id) => types.get(id)).map((type) => (type ? sampleText(type) : null)),
    tables: fragment.tables.map((table) => everydayRows(table.types)),
    lookupRunner: {
      materialise: () => EVERYDAY,
      collectInputs: () => EVERYDAY,
      texts: () => [],
      ask(lookup, _inputs, answerTypes): Rows {
        onLookup?.(lookup);
        return everydayRows(answerTypes);
      },
    },
  };
}

/** Counts the fragment's lookups, or throws Decline. */
export function rehearse(fragment: Fragment, forced: boolean): number {
  let lookups = 0;
  emitFragment(
    fragment,
    rehearsalOf(fragment, forced, () => lookups++),
  );
  return lookups;
}
