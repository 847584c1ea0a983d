// A time zone as PostgreSQL's own list of offsets, and that list as arithmetic for each row.
import { cast, raiseIf } from './sql.js';

/** From this second on, clocks are `offset` seconds ahead of UTC. */
interface Change {
  readonly second: number;
  readonly offset: number;
}

/** What a timestamp counts: UTC, or the zone's own clocks. */
export type Clock = 'utc' | 'wall';

const DAY = 86_400;
/** PostgreSQL assumes that offsets are under a day, and changes at least this far apart. */
const REACH: number = 2 * DAY;
/** 1900-01-01 and 2100-01-01. */
const [FIRST_SECOND, END_SECOND] = [-2_208_988_800, 4_102_444_800];

const OFFSET_BITS = 18;
/** A bucket is two to this many seconds: from half a year down to twelve days. */
const BUCKET_BITS = [24, 23, 22, 21, 20];

/** For each bucket of time: the second in it at which the offset changes, the offset before, and the one after. */
interface Table {
  readonly bits: number;
  readonly list: string;
}

function bucketOf(second: number, bits: number): number {
  return Math.floor((second - FIRST_SECOND) / 2 ** bits);
}

function tabulate(initial: number, changes: readonly Change[]): Table | undefined {
  const covered = changes.filter(({ second }) => second >= FIRST_SECOND);
  const bits = BUCKET_BITS.find(
    (each) => new Set(covered.map((c) => bucketOf(c.second, each))).size === covered.length,
  );
  if (bits === undefined) return undefined;
  const buckets = new Map(covered.map((change) => [bucketOf(change.second, bits), change]));
  let offset = changes.findLast(({ second }) => second < FIRST_SECOND)?.offset ?? initial;
  const entries = Array.from({ length: bucketOf(END_SECOND, bits) + 1 }, (_, bucket) => {
    const change = buckets.get(bucket);
    const head = change ? [(change.second - FIRST_SECOND) % 2 ** bits, offset + DAY] : [];
    offset = change?.offset ?? offset;
    return [...head, offset + DAY].reduce((packed, field) => (packed << BigInt(OFFSET_BITS)) + BigInt(field), 0n);
  });
  return { bits, list: cast(`'[${entries.join()}]'`, 'BIGINT[]') };
}

export class Zone {
  static readonly UTC: Zone = new Zone(0, []);
  private readonly tables: Map<Clock, Table | undefined> = new Map();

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
      ({ second, offset }, index) => Math.abs(offset) >= DAY || second - (all[index - 1]?.second ?? -Infinity) < REACH,
    );
    const [first, ...changes] = all.filter(({ offset }, index) => offset !== all[index - 1]?.offset);
    return first && !irregular ? new Zone(first.offset, changes) : undefined;
  }

  /** The offset in seconds, if it never changes. */
  get fixed(): number | undefined {
    return this.changes.length === 0 ? this.initial : undefined;
  }

  /** Whether some date never happened here, as when Samoa crossed the date line. */
  get skipsDays(): boolean {
    return this.changes.some(({ offset }, index) => offset - (this.changes[index - 1]?.offset ?? this.initial) >= DAY);
  }

  /** The offset in seconds, where it is the same for days around, so that both clocks agree on what is earlier. */
  steadyOffset(second: number): number | undefined {
    if (this.fixed !== undefined) return this.fixed;
    if (second >= END_SECOND || second < FIRST_SECOND) return undefined;
    if (this.changes.some((change) => Math.abs(change.second - second) <= REACH)) return undefined;
    return this.changes.findLast((change) => change.second < second)?.offset ?? this.initial;
  }

  /** The offset in microseconds at a time in microseconds. It raises outside the years that the table covers. */
  offsetSql(micros: string, clock: Clock, share: (sql: string) => string): string | undefined {
    const table = this.table(clock);
    if (!table) return undefined;
    const [first, end] = [FIRST_SECOND, END_SECOND].map((second) => `${second}000000`);
    const second = share(raiseIf(`${micros} < ${first} OR ${micros} >= ${end}`, `(${micros} - ${first}) // 1000000`));
    const entry = share(`list_extract(${table.list}, (${second} >> ${table.bits}) + 1)`);
    const before = `(${second} & ${2 ** table.bits - 1}) < (${entry} >> ${2 * OFFSET_BITS})`;
    const field = `CASE WHEN ${before} THEN ${entry} >> ${OFFSET_BITS} ELSE ${entry} END`;
    return `(((${field} & ${2 ** OFFSET_BITS - 1}) - ${DAY}) * 1000000)`;
  }

  /** PostgreSQL reads a skipped time under the earlier offset, and a repeated one under the later. */
  private table(clock: Clock): Table | undefined {
    if (!this.tables.has(clock)) {
      const onWall = ({ second, offset }: Change): Change => ({ second: second + offset, offset });
      this.tables.set(clock, tabulate(this.initial, clock === 'utc' ? this.changes : this.changes.map(onWall)));
    }
    return this.tables.get(clock);
  }
}
