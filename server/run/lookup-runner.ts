// The translator is pure and cannot wait for a lookup. It is stopped at the first step whose result is not
// known, and run again once it is.
import { Decline } from '../../kernels/decline.js';
import { duck, type Sql } from '../../kernels/sql.js';
import type { Rows } from '../../kernels/value.js';
import type { Zone } from '../../kernels/zone.js';
import { ingest } from '../../mirror/workspace.js';
import type { Lookup } from '../../protocol/calls.js';
import type { PgType } from '../../protocol/type.js';
import type { LookupRunner } from '../../translate/emit/scope.js';
import type { RunBudget } from '../cost/budget.js';
import type { ReplyBody } from '../wire/backend-connection.js';
import { withDeadline } from './deadline.js';
import { execute, type RunContext, spool } from './statements.js';
import { BackendZones, type FetchedZone, type ZoneName, zoneKey } from './zones.js';

export type AskPostgres = (lookup: Lookup, inputs: ReplyBody) => Promise<Uint8Array>;

class Pending {
  constructor(readonly perform: () => Promise<unknown>) {}
}

function tooCostly(): Decline {
  return new Decline('costly-lookup', 'a function that DuckDB lacks has too many distinct inputs');
}

function tooSlowToList(): Decline {
  return new Decline('costly-lookup', 'listing the inputs of a function that DuckDB lacks took too long');
}

export class ReplayingLookupRunner implements LookupRunner {
  private readonly tables: Map<string, Sql> = new Map();
  private readonly answers: Map<string, Rows> = new Map();
  private readonly columns: Map<string, readonly string[]> = new Map();
  private readonly zones: Map<string, FetchedZone> = new Map();
  private linesLeft: number;

  constructor(
    private readonly context: RunContext,
    private readonly askPostgres: AskPostgres,
    private readonly budget: RunBudget,
    private readonly backendZones: BackendZones = new BackendZones(),
  ) {
    this.linesLeft = budget.lookupLines;
  }

  /** Whether the SQL may read tables that last only for this run. */
  get madeTables(): boolean {
    return this.tables.size > 0;
  }

  get usedZones(): readonly FetchedZone[] {
    return [...this.zones.values()];
  }

  /** Calls `emit` again after each step that it had to wait for, until it gets to its end. */
  async complete<T>(emit: () => T | Promise<T>): Promise<T> {
    for (;;) {
      try {
        return await emit();
      } catch (thrown) {
        if (!(thrown instanceof Pending)) throw thrown;
        await thrown.perform();
      }
    }
  }

  materialise(sql: Sql): Sql {
    return ReplayingLookupRunner.known(
      this.tables,
      sql.text,
      async () => (await this.createTable(sql, this.context.signal)).name,
    );
  }

  collectInputs(sql: Sql): Sql {
    return ReplayingLookupRunner.known(this.tables, sql.text, async () => {
      // The inputs of a join's condition are pairs of rows, which may take far longer to list than to give up on.
      const { name, rows } = await withDeadline(
        this.context.signal,
        this.budget.collectingMs,
        tooSlowToList,
        (signal) => this.createTable(sql, signal),
      );
      this.linesLeft -= rows;
      if (this.linesLeft < 0) throw tooCostly();
      return name;
    });
  }

  requireFewRows(count: Sql): void {
    const most = this.budget.aggregatedRows;
    if (most < Infinity && Number(this.texts(count)[0]) > most)
      throw new Decline('many-rows', 'moving the rows of an aggregate that DuckDB lacks would cost more than it saves');
  }

  ask(lookup: Lookup, inputs: Sql, answerTypes: readonly PgType[]): Rows {
    return ReplayingLookupRunner.known(this.answers, JSON.stringify(lookup) + inputs.text, async () => {
      const { body } = await spool(this.context, inputs);
      return ingest(this.context.workspace, await this.askPostgres(lookup, body), answerTypes);
    });
  }

  texts(sql: Sql): readonly string[] {
    return ReplayingLookupRunner.known(this.columns, sql.text, async () => {
      // Behind a dot, since DuckDB's Node API drops a leading U+FEFF.
      const rows = await (await execute(this.context, duck`SELECT '.' || #1 FROM (${sql})`)).getRows();
      return rows.map(([text]) => String(text).slice(1));
    });
  }

  zone(name: ZoneName): Zone | undefined {
    const known = this.backendZones.known(name);
    if (known) this.zones.set(zoneKey(name), known);
    const fetch = (): Promise<FetchedZone> =>
      this.backendZones.fetch(this.context.workspace.caches, this.askPostgres, name);
    return ReplayingLookupRunner.known(this.zones, zoneKey(name), fetch).zone;
  }

  private static known<T>(results: Map<string, T>, key: string, compute: () => Promise<T>): T {
    const result = results.get(key);
    if (result === undefined) throw new Pending(async () => results.set(key, await compute()));
    return result;
  }

  private async createTable(sql: Sql, signal: AbortSignal): Promise<{ name: Sql; rows: number }> {
    const name = this.context.workspace.tableName();
    const result = await execute({ ...this.context, signal }, duck`CREATE TEMP TABLE ${name} AS ${sql}`);
    return { name, rows: Number((await result.getRows())[0]?.[0]) };
  }
}
