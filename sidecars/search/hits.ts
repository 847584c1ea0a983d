// The rows of one segment that match, with their scores, as SQL.
import { at } from '../../kernels/value.js';
import { total } from '../../mirror/manifest.js';

/** From postings: a SELECT of `place`, `address` and `score`, one for each row. */
interface Listed {
  readonly kind: 'listed';
  readonly sql: string;
}

/** From the table of common words. `score` is 0 wherever `frequency` is. */
interface Counted {
  readonly kind: 'counted';
  readonly table: string;
  readonly frequency: string;
  readonly score: string;
}

/** At least one operand reads the table of common words. */
interface Combined {
  readonly kind: 'any' | 'all';
  readonly table: string;
  readonly wanted: readonly Hits[];
  readonly unwanted: readonly Hits[];
}

/** They may include rows that the snapshot does not see. Those that it sees are at most `most`. */
export type Hits = (Listed | Counted | Combined) & { readonly most: number };
type ListedHits = Extract<Hits, Listed>;

export const NO_SCORE = '0';

export function listed(sql: string, most: number): ListedHits {
  return { kind: 'listed', sql, most };
}

export function summed(selects: readonly string[]): string {
  return `SELECT place, min(address) AS address, sum(score) AS score
    FROM (${selects.join(' UNION ALL ')}) GROUP BY place`;
}

function isListed(hits: Hits): hits is ListedHits {
  return hits.kind === 'listed';
}

function tableIn(operands: readonly Hits[]): string | undefined {
  return operands.flatMap((hits) => (isListed(hits) ? [] : hits.table))[0];
}

export function union(options: readonly Hits[]): Hits | undefined {
  if (options.length <= 1) return options[0];
  const [lists, table] = [options.filter(isListed), tableIn(options)];
  const most = total(options.map((hits) => hits.most));
  if (table === undefined) return listed(summed(lists.map(({ sql }) => sql)), most);
  const wanted = [...options.filter((hits) => !isListed(hits)), ...[union(lists) ?? []].flat()];
  return { kind: 'any', table, wanted, unwanted: [], most };
}

/** DuckDB builds its hash table from a join's right side, and then skips in the left. So the rarest come last. */
function joined(wanted: readonly ListedHits[], unwanted: readonly ListedHits[]): ListedHits {
  const sorted = wanted.toSorted((a, b) => b.most - a.most);
  const tables = sorted.map(({ sql }, index) =>
    index === 0 ? `(${sql}) w0` : `JOIN (${sql}) w${index} USING (place)`,
  );
  const exclusions = unwanted.map(({ sql }, index) => `ANTI JOIN (${sql}) x${index} USING (place)`);
  const score = sorted.map((_, index) => `w${index}.score`).join(' + ');
  const sql = `SELECT place, w0.address, ${score} AS score FROM ${[...tables, ...exclusions].join(' ')}`;
  return listed(sql, at(sorted, sorted.length - 1).most);
}

export function intersection(wanted: readonly Hits[], unwanted: readonly Hits[]): Hits {
  if (wanted.length === 1 && unwanted.length === 0) return at(wanted, 0);
  const table = tableIn([...wanted, ...unwanted]);
  if (table === undefined) return joined(wanted.filter(isListed), unwanted.filter(isListed));
  return { kind: 'all', table, wanted, unwanted, most: Math.min(...wanted.map(({ most }) => most)) };
}

/** Over a row of the table of common words. The score is 0 for one that fails the test, unless that is `required`. */
interface Judgement {
  readonly test: string;
  readonly score: string;
}

function judge(hits: Hits, required: boolean, joins: string[]): Judgement {
  const sumOf = (parts: readonly Judgement[]): string =>
    parts.flatMap(({ score }) => (score === NO_SCORE ? [] : score)).join(' + ') || NO_SCORE;
  switch (hits.kind) {
    case 'listed': {
      const alias = `j${joins.length}`;
      joins.push(`${required ? '' : 'LEFT '}JOIN (${hits.sql}) ${alias} ON t.rowid = ${alias}.place`);
      if (required) return { test: 'true', score: `${alias}.score` };
      return { test: `${alias}.place IS NOT NULL`, score: `coalesce(${alias}.score, 0)` };
    }
    case 'counted':
      return { test: `${hits.frequency} > 0`, score: hits.score };
    case 'any': {
      const parts = hits.wanted.map((each) => judge(each, false, joins));
      // One test of all their bits is twice as fast as a test of each.
      const bits = hits.wanted.flatMap((each) => (each.kind === 'counted' ? each.frequency : []));
      const others = parts.filter((_, index) => at(hits.wanted, index).kind !== 'counted').map(({ test }) => test);
      const tests = bits.length > 0 ? [`(${bits.join(' | ')}) > 0`, ...others] : others;
      return { test: `(${tests.join(' OR ')})`, score: sumOf(parts) };
    }
    case 'all': {
      const parts = hits.wanted.map((each) => judge(each, required, joins));
      const exclusions = hits.unwanted.map((each) => `NOT (${judge(each, false, joins).test})`);
      const test = `(${[...parts.map((part) => part.test), ...exclusions].join(' AND ')})`;
      return { test, score: required ? sumOf(parts) : `if(${test}, ${sumOf(parts)}, 0)` };
    }
  }
}

/** A SELECT of `place`, `address` and `score`. Only hits that are not listed can also give copies of the part's columns. */
export function selectOf(hits: Hits, copies: readonly string[] = []): string {
  if (isListed(hits)) return hits.sql;
  const joins: string[] = [];
  const { test, score } = judge(hits, true, joins);
  const items = ['t.rowid AS place', 't.address', `${score} AS score`, ...copies];
  return `SELECT ${items.join(', ')} FROM ${hits.table} t ${joins.join(' ')} WHERE ${test}`;
}
