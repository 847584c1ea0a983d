// Time zones. DuckDB's own zone rules can differ from PostgreSQL's, so PostgreSQL sends its list of a zone's offsets,
// and this turns that list into SQL that finds the offset for each row with a little arithmetic.
import { cast, duck, quote, raiseIf, type Sql, subquery } from './sql.js';

/** From this second on, clocks are `offset` seconds ahead of UTC. */
interface Change {
  readonly second: number;
  readonly offset: number;
}

/** Whether a timestamp is in UTC, or is what the zone's own clocks show. */
export type Clock = 'utc' | 'wall';

const DAY = 86_400;
/** PostgreSQL assumes that offsets are under a day, and that changes are at least this many seconds apart. */
const CLOSEST_CHANGES: number = 2 * DAY;
/** 1900-01-01 and 2100-01-01. */
const [FIRST_SECOND, END_SECOND] = [-2_208_988_800, 4_102_444_800];

const OFFSET_BITS = 18;
/** Time is divided into buckets of two to this many seconds, which is from half a year down to twelve days. */
const BUCKET_BITS = [24, 23, 22, 21, 20];

/** A table with more entries takes DuckDB longer to plan than it saves. */
const LONGEST_TABLE = 50_000;

/** The offsets of one zone, or of a zone that differs from row to row. */
export interface ZoneRules {
  /** The offset in seconds, if it never changes. */
  readonly fixed?: number | undefined;
  /**
   * The offset at a time, both in microseconds. It raises outside 1900 to 2099. Undefined if the table would be too
   * long.
   */
  offsetSql(micros: Sql, clock: Clock, share: Share): Sql | undefined;
}

type Share = (sql: Sql) => Sql;

function bucketOf(second: number, bits: number): number {
  return Math.floor((second - FIRST_SECOND) / 2 ** bits);
}

function bucketCount(bits: number): number {
  return bucketOf(END_SECOND, bits) + 1;
}

/** Offsets by buckets of time, which are short enough to hold one change each. */
class OffsetTable {
  /** The size of the longest buckets that hold at most one change each, or 0 if even the shortest do not. */
  readonly bits: number;
  private readonly before: number;
  private readonly changes: readonly Change[];
  private readonly written: Map<number, string> = new Map();

  constructor(initial: number, all: readonly Change[]) {
    const changes = all.filter(({ second }) => second >= FIRST_SECOND);
    const separates = (bits: number): boolean =>
      new Set(changes.map(({ second }) => bucketOf(second, bits))).size === changes.length;
    this.bits = BUCKET_BITS.find(separates) ?? 0;
    this.before = all.findLast(({ second }) => second < FIRST_SECOND)?.offset ?? initial;
    this.changes = changes;
  }

  /**
   * One number for each bucket, which packs the second in it at which the offset changes, the offset before, and the
   * one after.
   */
  entries(bits: number): string {
    const known = this.written.get(bits);
    if (known) return known;
    const buckets = new Map(this.changes.map((change) => [bucketOf(change.second, bits), change]));
    let offset = this.before;
    const entries = Array.from({ length: bucketCount(bits) }, (_, bucket) => {
      const change = buckets.get(bucket);
      const head = change ? [(change.second - FIRST_SECOND) % 2 ** bits, offset + DAY] : [];
      offset = change?.offset ?? offset;
      return [...head, offset + DAY].reduce((packed, field) => (packed << BigInt(OFFSET_BITS)) + BigInt(field), 0n);
    }).join();
    this.written.set(bits, entries);
    return entries;
  }
}

/**
 * The tables' entries as one list. DuckDB copies a constant list item by item as it plans, so the long one of several
 * zones is left to a subquery, which makes it when the statement runs.
 */
function listOf(tables: readonly OffsetTable[], bits: number): Sql {
  const text = quote(`[${tables.map((table) => table.entries(bits)).join()}]`);
  if (tables.length === 1) return cast(text, 'BIGINT[]');
  return subquery(duck`SELECT CAST(entries AS BIGINT[]) FROM (VALUES (${text})) AS zones(entries)`);
}

/** The offset in microseconds at the time `micros`. `position` says which of the tables a row reads, from 0. */
function readTables(tables: readonly OffsetTable[], position: Sql, micros: Sql, share: Share): Sql | undefined {
  const bits = Math.min(...tables.map((table) => table.bits));
  if (bucketCount(bits) * tables.length > LONGEST_TABLE) return undefined;
  const [first, end] = [FIRST_SECOND * 1_000_000, END_SECOND * 1_000_000];
  const second = share(
    raiseIf(duck`${micros} < ${first} OR ${micros} >= ${end}`, duck`(${micros} - ${first}) // 1000000`),
  );
  const index = duck`(${second} >> ${bits}) + (${position} * ${bucketCount(bits)} + 1)`;
  const entry = share(duck`list_extract(${listOf(tables, bits)}, ${index})`);
  const before = duck`(${second} & ${2 ** bits - 1}) < (${entry} >> ${2 * OFFSET_BITS})`;
  const field = duck`CASE WHEN ${before} THEN ${entry} >> ${OFFSET_BITS} ELSE ${entry} END`;
  return duck`(((${field} & ${2 ** OFFSET_BITS - 1}) - ${DAY}) * 1000000)`;
}

export class Zone implements ZoneRules {
  static readonly UTC: Zone = new Zone(0, []);
  private readonly tables: Map<Clock, OffsetTable> = new Map();

  private constructor(
    private readonly initial: number,
    private readonly changes: readonly Change[],
  ) {}

  /** Reads the answer to a zone lookup. Undefined for a zone that only PostgreSQL can follow. */
  static parse(answer: string): Zone | undefined {
    const all = [...answer.matchAll(/^(-?\d+),(-?\d+)$/gm)].map((line) => ({
      second: Number(line[1]),
      offset: Number(line[2]),
    }));
    const irregular = all.some(
      ({ second, offset }, index) =>
        Math.abs(offset) >= DAY || second - (all[index - 1]?.second ?? -Infinity) < CLOSEST_CHANGES,
    );
    const [first, ...changes] = all.filter(({ offset }, index) => offset !== all[index - 1]?.offset);
    return first && !irregular ? new Zone(first.offset, changes) : undefined;
  }

  /** The rules for rows that each have a zone of their own. `position` is that zone's index among `zones`. */
  static among(zones: readonly Zone[], position: Sql): ZoneRules {
    return {
      offsetSql: (micros, clock, share) =>
        readTables(
          zones.map((zone) => zone.table(clock)),
          position,
          micros,
          share,
        ),
    };
  }

  get fixed(): number | undefined {
    return this.changes.length === 0 ? this.initial : undefined;
  }

  /** Whether some date never happened here, as when Samoa crossed the date line. */
  get skipsDays(): boolean {
    return this.changes.some(({ offset }, index) => offset - (this.changes[index - 1]?.offset ?? this.initial) >= DAY);
  }

  /**
   * The offset in seconds at a time, unless clocks change within two days of it. Away from a change, comparing local
   * times gives the same result as comparing instants.
   */
  steadyOffset(second: number): number | undefined {
    if (this.fixed !== undefined) return this.fixed;
    if (second >= END_SECOND || second < FIRST_SECOND) return undefined;
    if (this.changes.some((change) => Math.abs(change.second - second) <= CLOSEST_CHANGES)) return undefined;
    return this.changes.findLast((change) => change.second < second)?.offset ?? this.initial;
  }

  /**
   * The second from which all offsets, and the times at which they change, are multiples of `step` seconds. It is
   * infinite if that has always been so, or never will be.
   */
  alignedFrom(step: number): number {
    const last = this.changes.findLastIndex(({ second, offset }) => second % step !== 0 || offset % step !== 0);
    if (last < 0 && this.initial % step === 0) return -Infinity;
    const [odd, next] = [this.changes[last], this.changes[last + 1]];
    return odd && odd.offset % step === 0 ? odd.second : (next?.second ?? Infinity);
  }

  offsetSql(micros: Sql, clock: Clock, share: Share): Sql | undefined {
    return readTables([this.table(clock)], duck`0`, micros, share);
  }

  /**
   * A local time can be skipped or repeated. PostgreSQL reads the former under the earlier offset, and the latter under
   * the later.
   */
  private table(clock: Clock): OffsetTable {
    const onClock = ({ second, offset }: Change): Change => ({
      second: clock === 'wall' ? second + offset : second,
      offset,
    });
    const table = this.tables.get(clock) ?? new OffsetTable(this.initial, this.changes.map(onClock));
    this.tables.set(clock, table);
    return table;
  }
}
