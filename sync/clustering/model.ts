// Predicts what the noted scans would cost under each order of a leaf's rows, and chooses one. It sorts a sample of the
// rows, cuts that into row groups, and counts the groups that each scan could not skip. This file does no I/O.
import type { ScanSample } from '../../sidecars/filters.js';

/** Planning a scan takes about as long as reading this many rows that its filters then drop. */
const FIXED_ROWS = 400_000;
/** How many times more a row costs if it passes the filters. A join has much more to do with it. */
const MATCH_COST = { alone: 2, joined: 6, sidecar: 2 } as const;
/**
 * Out of heap order, other columns compress less well, and a join or a grouping finds equal keys less close together.
 * Slices keep most of that order.
 */
const DISORDER = { sorted: 1.1, sliced: 1.03 } as const;
/** A run that a sidecar answers reads rows only now and then, since the server keeps those that it has fetched. */
const SIDECAR_WEIGHT = 0.25;
/** Time that one scan loses counts this many times more than time that another gains. */
const LOSS_WEIGHT = 2;
/** The share of the scans' time that a new order must save. */
const LEAST_GAIN = 0.15;
/** The further share that an order must save to be preferred to a simpler one. */
const LEAST_EXTRA_GAIN = 0.03;
/** With fewer row groups, slices would have too few each. */
const FEWEST_GROUPS_TO_SLICE = 16;
/** The sample is cut into no more row groups than this, so that each has enough rows to show its range. */
const MOST_GROUPS = 128;
/** DuckDB's usual row group. */
const HEAP_GROUP_ROWS = 122_880;

/** Rows of one base file, in heap order. */
export interface RowSample {
  /** The rows of that file. */
  readonly fileRows: number;
  readonly pages: readonly number[];
  /** By the column's number: the rank of each row's value among the sample's, from 0. That of NULL is Infinity. */
  readonly ranks: ReadonlyMap<number, readonly number[]>;
}

/** Passes the rows whose rank lies in one of the spans. The column `HEAP` stands for the row's place in the heap. */
export interface RankFilter {
  readonly column: number;
  readonly spans: readonly (readonly [number, number])[];
}

export const HEAP = 0;

export interface ModelScan extends Pick<ScanSample, 'access' | 'rows'> {
  /** The time that it stands for on this leaf, under the present order. */
  readonly ms: number;
  readonly filters: readonly RankFilter[];
}

/** With no keys it is the heap's order. */
export interface Order {
  readonly keys: readonly number[];
  readonly slicePages?: number;
}

export interface Choice {
  readonly order: Order;
  readonly savedMs: number;
}

function rankOf({ ranks }: RowSample, column: number, row: number): number {
  return column === HEAP ? row : (ranks.get(column)?.[row] ?? 0);
}

function meets({ spans }: RankFilter, low: number, high: number): boolean {
  return low < Infinity && spans.some(([first, last]) => first <= high && last >= low);
}

/** The rows of the sample that pass all the filters. */
export function rowsPassing(sample: RowSample, filters: readonly RankFilter[]): readonly number[] {
  return filters.reduce(
    (rows, filter) =>
      rows.filter((row) => {
        const rank = rankOf(sample, filter.column, row);
        return meets(filter, rank, rank);
      }),
    [...sample.pages.keys()],
  );
}

/** For each row group, the least and the greatest rank of each column. */
type Zones = readonly ReadonlyMap<number, readonly [number, number]>[];

function zonesOf(sample: RowSample, { keys, slicePages = Infinity }: Order, sortedGroupRows: number): Zones {
  const slices = sample.pages.map((page) => Math.floor(page / slicePages));
  const sortKeys = [slices, ...keys.map((key) => sample.ranks.get(key) ?? [])];
  const rows = [...sample.pages.keys()].sort((a, b) => {
    const key = sortKeys.find((each) => each[a] !== each[b]);
    return key ? (key[a] ?? 0) - (key[b] ?? 0) : a - b;
  });
  const share = Math.max((keys.length > 0 ? sortedGroupRows : HEAP_GROUP_ROWS) / sample.fileRows, 1 / MOST_GROUPS);
  const groups = Math.max(Math.round(1 / share), 1);
  return Array.from({ length: groups }, (_, group) => {
    const own = rows.slice(
      Math.floor((group * rows.length) / groups),
      Math.floor(((group + 1) * rows.length) / groups),
    );
    const zoneOf = (column: number): readonly [number, number] => {
      const ranks = own.map((row) => rankOf(sample, column, row)).filter(Number.isFinite);
      return [Math.min(...ranks), Math.max(...ranks)];
    };
    return new Map([HEAP, ...sample.ranks.keys()].map((column) => [column, zoneOf(column)]));
  });
}

function shareRead(zones: Zones, filters: readonly RankFilter[]): number {
  const read = zones.filter((zone) => filters.every((filter) => meets(filter, ...(zone.get(filter.column) ?? [0, 0]))));
  return read.length / zones.length;
}

/** The simpler orders come first. `columns` are those to sort by, the most promising first. */
function ordersOf(
  { pages, fileRows }: RowSample,
  columns: readonly number[],
  sortedGroupRows: number,
): readonly Order[] {
  const groups = Math.min(fileRows / sortedGroupRows, MOST_GROUPS);
  const slicePages = Math.ceil(((pages.at(-1) ?? 0) - (pages[0] ?? 0) + 1) / Math.round(Math.sqrt(groups)));
  const pairs = columns.flatMap((first) => columns.filter((each) => each !== first).map((second) => [first, second]));
  const sorted = [...columns.map((column) => [column]), ...pairs].flatMap((keys) =>
    groups < FEWEST_GROUPS_TO_SLICE ? [{ keys }] : [{ keys, slicePages }, { keys }],
  );
  return [{ keys: [] }, ...sorted];
}

/** The order to change to, or undefined if none is clearly better than the present one. */
export function chooseOrder(
  sample: RowSample,
  scans: readonly ModelScan[],
  present: Order,
  columns: readonly number[],
  sortedGroupRows: number,
): Choice | undefined {
  const matched = scans.map(({ filters }) => rowsPassing(sample, filters).length / sample.pages.length);
  const costsUnder = (order: Order): readonly number[] => {
    const zones = zonesOf(sample, order, sortedGroupRows);
    const disorder = order.keys.length === 0 ? 1 : DISORDER[order.slicePages ? 'sliced' : 'sorted'];
    return scans.map(({ access, rows, filters }, index) => {
      const work = shareRead(zones, filters) + MATCH_COST[access] * (matched[index] ?? 0);
      return FIXED_ROWS / rows + disorder * work;
    });
  };
  const now = costsUnder(present);
  const savingOf = (order: Order): number =>
    costsUnder(order).reduce((sum, cost, index) => {
      const { ms = 0, access } = scans[index] ?? {};
      const saved = ms * (access === 'sidecar' ? SIDECAR_WEIGHT : 1) * (1 - cost / (now[index] ?? cost));
      return sum + (saved < 0 ? LOSS_WEIGHT * saved : saved);
    }, 0);

  const scanMs = scans.reduce((sum, { access, ms }) => sum + (access === 'sidecar' ? SIDECAR_WEIGHT : 1) * ms, 0);
  let best: Choice | undefined;
  for (const order of ordersOf(sample, columns, sortedGroupRows)) {
    const savedMs = savingOf(order);
    if (savedMs > (best ? best.savedMs + LEAST_EXTRA_GAIN * scanMs : LEAST_GAIN * scanMs)) best = { order, savedMs };
  }
  return best;
}
