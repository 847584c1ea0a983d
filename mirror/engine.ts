// One in-memory DuckDB instance, with the files that are attached to it and the caches that name its tables. It can reach
// nothing but the data directory.
import { existsSync, realpathSync, rmSync, statfsSync } from 'node:fs';
import { join } from 'node:path';
import { type DuckDBConnection, DuckDBInstance, type DuckDBMaterializedResult } from '@duckdb/node-api';
import { Decline } from '../kernels/decline.js';
import { duck, quote, type Sql, sqlName } from '../kernels/sql.js';
import { Caches } from './caches.js';
import { isDamage, readAll } from './damage.js';
import { registerFunctions } from './engine-functions.js';
import { makePrivateFolder, prepareDataDir } from './layout.js';
import { firstLease, type Lease } from './lease.js';
import { claimSpoolFolder } from './spool.js';

export interface EngineOptions {
  /** As DuckDB spells it, such as `1GB`. */
  readonly memoryLimit?: string;
  readonly threads?: number;
  readonly spillBytes?: number;
  /** No file is begun while the disk has less than this free. */
  readonly minFreeBytes?: number;
  /** Told of each file that was deleted as corrupt. */
  readonly onDamage?: (file: string) => void;
  /** How long a file that no query uses stays attached. */
  readonly idleMs?: number;
}

/** A catalog, such as a generation's file, which stays attached until the lease is released. */
export interface CatalogLease extends Lease {
  /** Its name in DuckDB. Rejects if the file is missing or damaged. */
  readonly catalog: Promise<string>;
}

interface Attachment {
  readonly name: string;
  readonly catalog: Promise<string>;
  users: number;
  usedAt: number;
  /** `suspect` while it is being checked for damage. */
  health?: 'suspect' | 'damaged';
  /** Set if it is to be detached as soon as nothing uses it. */
  isUnwanted?: boolean;
}

/** For every instance that runs sift's SQL. */
export const SAFE_SETTINGS = {
  autoinstall_known_extensions: 'false',
  // With writers in the background, DuckDB 2.0 can deadlock when a COPY TO raises or is interrupted.
  async_threads: '0',
  disabled_optimizers: [
    // It takes each group's first row by an aggregate that, in DuckDB 2.0, can prefer a row whose sort key is NULL.
    'top_n_window_elimination',
    // With it, DuckDB 2.0 stops with internal errors on some outer joins that have a subquery in their condition.
    // translate/redundant-join.ts does its job.
    'join_elimination',
  ].join(),
} as const;

const DEFAULT_IDLE_MS = 10 * 60_000;
/** A deleted file keeps its disk space and its memory for as long as it is attached. */
const DELETED_IDLE_MS = 40_000;

/** The share of DuckDB's memory that the files' indexes may take. */
const INDEX_SHARE = 0.25;

/** Numbers the names of tables and catalogs. No name is used twice in a process, even after its instance is replaced. */
let names = 0;

export class Engine {
  readonly #attachments = new Map<string, Attachment>();
  readonly #sweeper: NodeJS.Timeout;
  /** DuckDB refuses to attach a file that is still being detached, so these statements take turns. */
  #turn: Promise<unknown> = Promise.resolve();
  readonly caches: Caches = new Caches();

  constructor(
    readonly dataDir: string,
    private readonly spoolFolder: string,
    private readonly instance: DuckDBInstance,
    private readonly keeper: DuckDBConnection,
    private readonly options: EngineOptions,
  ) {
    const { idleMs = DEFAULT_IDLE_MS } = options;
    this.#sweeper = setInterval(() => {
      this.#detachUnused(idleMs);
      if (this.#attachments.size > 0) this.#releaseIndexes().catch(() => {});
    }, Math.min(idleMs, DELETED_IDLE_MS) / 4).unref();
  }

  connect(): Promise<DuckDBConnection> {
    return this.instance.connect();
  }

  /** An identifier that nothing else in this instance has. */
  freshName(prefix: string): string {
    return `${prefix}${names++}`;
  }

  /** False after a fatal error, from which an instance never recovers. */
  isAlive(): Promise<boolean> {
    return this.#inTurn(duck`SELECT 1`).then(
      () => true,
      () => false,
    );
  }

  /** Declines if free space is low. PostgreSQL may be on the same disk, and stops when that is full. */
  requireRoom(): void {
    const { bavail, bsize } = statfsSync(this.dataDir);
    if (bavail * bsize >= (this.options.minFreeBytes ?? 0)) return;
    throw new Decline('disk', "the data directory's disk has less free space than SIFT_MIN_FREE_DISK");
  }

  /** A fresh file name in a private folder, which is made again if it was deleted. */
  spoolPath(): string {
    makePrivateFolder(this.spoolFolder);
    this.requireRoom();
    return join(this.spoolFolder, this.freshName('s'));
  }

  /** `file` is relative to the data directory. */
  lease(file: string): CatalogLease {
    const attachment = this.#attachments.get(file) ?? this.#attach(file);
    attachment.users++;
    const lease = firstLease(() => {
      attachment.users--;
      attachment.usedAt = Date.now();
      if (attachment.isUnwanted && attachment.users === 0) this.#detach(file, attachment);
    });
    const isDamaged = attachment.health === 'damaged';
    return { ...lease, catalog: isDamaged ? Promise.reject(new Error('damaged')) : attachment.catalog };
  }

  /** A new, empty catalog in memory, which lasts until the last lease on it is released. */
  leaseMemory(): CatalogLease & { readonly name: string } {
    const name = this.freshName('m');
    const catalog = this.#inTurn(duck`ATTACH ':memory:' AS ${sqlName(name)}`).then(() => name);
    return { ...firstLease(() => this.#detachCatalog(name)), catalog, name };
  }

  /** Drops a table that no run reads any more. Nobody waits for that, and a failure only leaves the table behind. */
  dropTable(table: Sql): void {
    this.#inTurn(duck`DROP TABLE IF EXISTS ${table}`).catch(() => {});
  }

  /** Reads a file that is attached, and deletes it if it is corrupt. Never rejects. */
  async inspect(file: string): Promise<void> {
    const attachment = this.#attachments.get(file);
    if (!attachment || attachment.health) return;
    attachment.health = 'suspect';
    const lease = this.lease(file);
    try {
      const [catalog, connection] = [await lease.catalog, await this.connect()];
      await readAll(connection, catalog).finally(() => connection.closeSync());
      attachment.health = undefined;
    } catch (error) {
      attachment.health = this.#discardIfDamaged(file, error) ? 'damaged' : undefined;
    } finally {
      lease.release();
    }
  }

  /** The caller must have closed its connections. */
  async close(): Promise<void> {
    clearInterval(this.#sweeper);
    this.caches.clear();
    await this.#turn;
    this.keeper.closeSync();
    this.instance.closeSync();
    rmSync(this.spoolFolder, { recursive: true, force: true });
  }

  #inTurn(sql: Sql): Promise<DuckDBMaterializedResult> {
    const done = this.#turn.then(() => this.keeper.run(sql.text));
    this.#turn = done.catch(() => {});
    return done;
  }

  /** Deletes the file if the error tells of corruption, so that the next refresh finds it missing and rebuilds it. */
  #discardIfDamaged(file: string, error: unknown): boolean {
    if (!isDamage(error)) return false;
    try {
      rmSync(join(this.dataDir, file));
    } catch {
      return false;
    }
    this.options.onDamage?.(file);
    return true;
  }

  #attach(file: string): Attachment {
    const name = this.freshName('g');
    const path = quote(join(this.dataDir, file));
    const catalog = this.#inTurn(duck`ATTACH ${path} AS ${sqlName(name)} (TYPE duckdb, READ_ONLY)`).then(() => name);
    catalog.catch((error: unknown) => {
      this.#attachments.delete(file);
      this.#discardIfDamaged(file, error);
    });
    const attachment = { name, catalog, users: 0, usedAt: Date.now() };
    this.#attachments.set(file, attachment);
    return attachment;
  }

  #detach(file: string, attachment: Attachment): void {
    if (this.#attachments.get(file) !== attachment) return;
    this.#attachments.delete(file);
    // This takes its turn at once, so that it comes before the file is attached again.
    this.#detachCatalog(attachment.name);
  }

  #detachCatalog(name: string): void {
    this.#inTurn(duck`DETACH DATABASE IF EXISTS ${sqlName(name)}`).catch(() => {});
  }

  #detachUnused(idleMs: number): void {
    for (const [file, attachment] of this.#attachments) {
      const idle = attachment.users > 0 ? -1 : Date.now() - attachment.usedAt;
      if (idle >= idleMs || (idle >= DELETED_IDLE_MS && !existsSync(join(this.dataDir, file))))
        this.#detach(file, attachment);
    }
  }

  /**
   * DuckDB keeps all that it has read of a file's index until the file is detached. If that leaves too little memory for
   * queries, all files are detached, and the cached plans that hold them are dropped.
   */
  async #releaseIndexes(): Promise<void> {
    if ([...this.#attachments.values()].some(({ isUnwanted }) => isUnwanted)) return;
    const isExcessive = duck`SELECT memory_usage_bytes > ${INDEX_SHARE} * parse_formatted_bytes(current_setting('memory_limit'))
      FROM duckdb_memory() WHERE tag = 'ART_INDEX'`;
    if ((await (await this.#inTurn(isExcessive)).getRows())[0]?.[0] !== true) return;
    this.caches.clear();
    for (const [file, attachment] of this.#attachments) {
      attachment.isUnwanted = true;
      if (attachment.users === 0) this.#detach(file, attachment);
    }
  }
}

export async function openEngine(dataDir: string, options: EngineOptions = {}): Promise<Engine> {
  prepareDataDir(dataDir);
  const root = realpathSync(dataDir);
  const spoolFolder = claimSpoolFolder(root);
  makePrivateFolder(spoolFolder);
  const instance = await DuckDBInstance.create(':memory:', {
    ...SAFE_SETTINGS,
    autoload_known_extensions: 'false',
    temp_directory: join(spoolFolder, 'spill'),
    ...(options.memoryLimit && { memory_limit: options.memoryLimit }),
    ...(options.spillBytes !== undefined && { max_temp_directory_size: `${options.spillBytes}B` }),
    ...(options.threads && { threads: String(options.threads) }),
  });
  const keeper = await instance.connect();
  registerFunctions(keeper);
  // In this order, and without lock_configuration, which would forbid setting TimeZone.
  await keeper.run(
    duck`SET GLOBAL TimeZone = 'UTC';
    SET allowed_directories = [${quote(join(root, '/'))}];
    SET enable_external_access = false`.text,
  );
  return new Engine(root, spoolFolder, instance, keeper, options);
}
