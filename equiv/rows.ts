// Matching the rows of two answers.

/** Values as PostgreSQL prints them. */
export type Row = readonly (string | null)[];

/** Which columns hold numbers that need only be close, and the distance that counts as none near zero. */
export interface Tolerance {
  readonly columns: readonly boolean[];
  readonly floor: number;
}

export interface Unmatched {
  readonly missing: readonly Row[];
  readonly extra: readonly Row[];
}

const RELATIVE_TOLERANCE = 1e-9;
/**
 * Rows are sorted to be matched, but a difference in the last digits of a float can move a row. So its match is sought
 * among this many neighbours.
 */
const NEIGHBOURS = 100;

export function isSameRow(a: Row, b: Row, { columns, floor }: Tolerance): boolean {
  return a.every((value, at) => value === b[at] || (columns[at] && isClose(value, b[at], floor)));
}

function isClose(a: string | null, b: string | null | undefined, floor: number): boolean {
  if (!a || !b) return false;
  if (a.startsWith('{') && b.startsWith('{')) {
    const [left, right] = [a.split(/([{},])/), b.split(/([{},])/)];
    const isSame = (item: string, at: number): boolean => item === right[at] || isClose(item, right[at], floor);
    return left.length === right.length && left.every(isSame);
  }
  const [x, y] = [Number(a), Number(b)];
  return Number.isFinite(x) && Math.abs(x - y) <= Math.max(RELATIVE_TOLERANCE * Math.abs(x), floor);
}

/** The expected rows that `actual` lacks, and the rows that it has besides. Order does not count, and repeats do. */
export function unmatched(expected: readonly Row[], actual: readonly Row[], tolerance: Tolerance): Unmatched {
  const groups = new Map<string, readonly [Row[], Row[]]>();
  const collect = (row: Row, side: 0 | 1): void => {
    const key = JSON.stringify(row.filter((_, at) => !tolerance.columns[at]));
    const group = groups.get(key) ?? [[], []];
    group[side].push(row);
    groups.set(key, group);
  };
  for (const row of expected) collect(row, 0);
  for (const row of actual) collect(row, 1);

  const missing: Row[] = [];
  for (const [wanted, offered] of groups.values()) {
    offered.sort((a, b) => compareRows(b, a));
    for (const row of wanted.sort(compareRows)) {
      const near = offered.slice(-NEIGHBOURS);
      const at = near.findLastIndex((other) => isSameRow(row, other, tolerance));
      if (at < 0) missing.push(row);
      else offered.splice(at - near.length, 1);
    }
  }
  return { missing, extra: [...groups.values()].flatMap(([, offered]) => offered.reverse()) };
}

function compareRows(a: Row, b: Row): number {
  const at = a.findIndex((value, index) => value !== b[index]);
  if (at < 0) return 0;
  const [x, y] = [Number(a[at] ?? Number.NaN), Number(b[at] ?? Number.NaN)];
  const byNumber = Number(Number.isNaN(x)) - Number(Number.isNaN(y)) || x - y;
  return byNumber || (JSON.stringify(a[at]) < JSON.stringify(b[at]) ? -1 : 1);
}
