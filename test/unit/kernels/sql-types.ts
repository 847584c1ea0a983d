// What the type checker must refuse. `npm run typecheck` fails if one of the marked lines compiles. Nothing runs this.
import { cast, duck, joinSql, type Sql } from '../../../kernels/sql.js';

export function misuses(text: string, sql: Sql, name: 'min' | 'max', missing: Sql | undefined): readonly Sql[] {
  return [
    duck`${name}(${sql}, ${[sql, sql]}, ${1}, ${true})`,
    // @ts-expect-error A string may be a user's.
    duck`upper(${text})`,
    // @ts-expect-error So may a part of one.
    duck`${`upper(${text})`}`,
    // @ts-expect-error So may the items of a list.
    duck`row(${[text]})`,
    // @ts-expect-error So may a separator.
    joinSql([sql, sql], text),
    // @ts-expect-error So may the name of a type.
    cast(sql, text),
    // @ts-expect-error A refusal must be passed on, and not written out as `undefined`.
    duck`abs(${missing})`,
  ];
}
