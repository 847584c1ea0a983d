// One read-only snapshot, in which questions go to either plan. Nothing done in it is ever committed.
import type pg from 'pg';
import { type Answer, ask, FORCED, type Question } from './answer.js';
import { type Execution, explain } from './execution.js';
import { applySettings, type Setting } from './role.js';

export type Engine = 'normal' | 'sift';

const SETTINGS = [...FORCED, 'sift.result_cache = off', 'sift.on_decline = fallback'].map((each) => `SET ${each}`);

export class Session {
  private constructor(
    private readonly client: pg.ClientBase,
    private readonly defaults: readonly Setting[],
  ) {}

  /** The caller ends the transaction, by closing the connection. `defaults` outlast a RESET ALL. */
  static async begin(client: pg.ClientBase, defaults: readonly Setting[] = []): Promise<Session> {
    // Once a query has taken the snapshot, PostgreSQL refuses to make the transaction writable.
    await client.query(['BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY', 'SELECT', ...SETTINGS].join(';'));
    await applySettings(client, defaults);
    return new Session(client, defaults);
  }

  ask(engine: Engine, question: Question): Promise<Answer> {
    return this.undone(engine, () => ask(this.client, question));
  }

  explain(question: Question): Promise<Execution> {
    return this.undone('sift', () => explain(this.client, question));
  }

  /** Runs a statement whose effect lasts for the rest of the session. */
  async apply(sql: string, params: readonly unknown[] = []): Promise<Answer> {
    await this.client.query('SAVEPOINT setting');
    const answer = await ask(this.client, { sql, params, single: true });
    await this.client.query(`${answer.kind === 'error' ? 'ROLLBACK TO setting;' : ''} RELEASE setting`);
    return answer;
  }

  async restoreSettings(): Promise<void> {
    await this.client.query(SETTINGS.join(';'));
    await applySettings(this.client, this.defaults);
  }

  private async undone<T>(engine: Engine, run: () => Promise<T>): Promise<T> {
    await this.client.query(`SAVEPOINT question; SET LOCAL sift.enabled = ${engine === 'sift'}`);
    const result = await run();
    await this.client.query('ROLLBACK TO question; RELEASE question');
    return result;
  }
}
