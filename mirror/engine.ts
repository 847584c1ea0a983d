// One in-memory DuckDB instance, which can reach nothing but the data directory.
import { realpathSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { type DuckDBConnection, DuckDBInstance } from '@duckdb/node-api';
import { quote } from '../kernels/sql.js';
import { registerFunctions } from './engine-functions.js';
import { claimSpoolFolder, makePrivateFolder, prepareDataDir } from './layout.js';
import { Shelf } from './shelf.js';

export interface EngineOptions {
  /** As DuckDB spells it, such as `1GB`. */
  readonly memoryLimit?: string;
  readonly threads?: number;
  /** How long a file that no query uses stays attached. */
  readonly idleMs?: number;
}

/** A generation file, attached read-only until it is released. */
export interface Lease {
  /** The catalog's name, once it is attached. */
  readonly catalog: Promise<string>;
  release(): void;
}

interface Attachment {
  readonly catalog: Promise<string>;
  users: number;
  usedAt: number;
}

const DEFAULT_IDLE_MS = 10 * 60_000;

export class Engine {
  readonly #attachments = new Map<string, Attachment>();
  readonly #sweeper: NodeJS.Timeout;
  /** DuckDB refuses to attach a file that is still being detached, so these statements take turns. */
  #turn: Promise<unknown> = Promise.resolve();
  #names = 0;
  readonly shelf: Shelf = new Shelf((table) => this.#inTurn(`DROP TABLE IF EXISTS ${table}`));

  constructor(
    readonly dataDir: string,
    private readonly spoolFolder: string,
    private readonly instance: DuckDBInstance,
    private readonly keeper: DuckDBConnection,
    idleMs: number,
  ) {
    this.#sweeper = setInterval(() => this.#detachUnusedSince(Date.now() - idleMs), idleMs / 4).unref();
  }

  connect(): Promise<DuckDBConnection> {
    return this.instance.connect();
  }

  /** An identifier that nothing else in this instance has. */
  freshName(prefix: string): string {
    return `${prefix}${this.#names++}`;
  }

  /** A fresh file name in a private folder, which is made again if it was deleted. */
  spoolPath(): string {
    makePrivateFolder(this.spoolFolder);
    return join(this.spoolFolder, this.freshName('s'));
  }

  /** `file` is relative to the data directory. */
  lease(file: string): Lease {
    const attachment = this.#attachments.get(file) ?? this.#attach(file);
    attachment.users++;
    return {
      catalog: attachment.catalog,
      release: () => {
        attachment.users--;
        attachment.usedAt = Date.now();
      },
    };
  }

  /** The caller has closed its connections. */
  async close(): Promise<void> {
    clearInterval(this.#sweeper);
    this.shelf.clear();
    await this.#turn;
    this.keeper.closeSync();
    this.instance.closeSync();
    rmSync(this.spoolFolder, { recursive: true, force: true });
  }

  #inTurn(sql: string): Promise<unknown> {
    const done = this.#turn.then(() => this.keeper.run(sql));
    this.#turn = done.catch(() => {});
    return done;
  }

  #attach(file: string): Attachment {
    const name = this.freshName('g');
    const path = quote(join(this.dataDir, file));
    const catalog = this.#inTurn(`ATTACH ${path} AS ${name} (TYPE duckdb, READ_ONLY)`).then(() => name);
    catalog.catch(() => this.#attachments.delete(file));
    const attachment = { catalog, users: 0, usedAt: Date.now() };
    this.#attachments.set(file, attachment);
    return attachment;
  }

  #detachUnusedSince(time: number): void {
    for (const [file, { catalog, users, usedAt }] of this.#attachments) {
      if (users > 0 || usedAt > time) continue;
      this.#attachments.delete(file);
      catalog.then((name) => this.#inTurn(`DETACH ${name}`)).catch(() => {});
    }
  }
}

export async function openEngine(dataDir: string, options: EngineOptions = {}): Promise<Engine> {
  prepareDataDir(dataDir);
  const root = realpathSync(dataDir);
  const spoolFolder = claimSpoolFolder(root);
  makePrivateFolder(spoolFolder);
  const instance = await DuckDBInstance.create(':memory:', {
    autoinstall_known_extensions: 'false',
    autoload_known_extensions: 'false',
    temp_directory: join(spoolFolder, 'spill'),
    ...(options.memoryLimit && { memory_limit: options.memoryLimit }),
    ...(options.threads && { threads: String(options.threads) }),
  });
  const keeper = await instance.connect();
  registerFunctions(keeper);
  // In this order, and without lock_configuration, which would forbid setting TimeZone.
  await keeper.run(`SET GLOBAL TimeZone = 'UTC';
    SET allowed_directories = [${quote(join(root, '/'))}];
    SET enable_external_access = false`);
  return new Engine(root, spoolFolder, instance, keeper, options.idleMs ?? DEFAULT_IDLE_MS);
}
