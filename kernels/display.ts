// Shows stored values in the DuckDB types that a person would expect, for the views of `sift duck`. Queries never use
// this, since their answers must be exact.
import { cast, duck, type Sql } from './sql.js';
import { print } from './storage.js';
import { intervalParts } from './types/interval.js';
import type { Value } from './value.js';

export function display(value: Value): Sql {
  if (value.encoding.kind === 'text') return value.sql;
  switch (value.type.name) {
    case 'timestamptz':
      return duck`timezone('UTC', ${value.sql})`;
    case 'interval': {
      const { months, days, micros } = intervalParts(value);
      return duck`to_months(${months}) + to_days(${days}) + to_microseconds(${micros})`;
    }
    case 'jsonb':
      return cast(print(value), 'JSON');
    case 'money':
      return cast(print(value), 'DECIMAL(19,2)');
    case 'bpchar':
      return print(value);
    default:
      return value.sql;
  }
}
