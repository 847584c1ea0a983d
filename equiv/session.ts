// One read-only snapshot, in which each query can be run on the normal plan or through sift. Nothing is ever committed.
import type pg from 'pg';
import { type Answer, ask, FORCED, type Question } from './answer.js';
import { type Execution, explain } from './execution.js';
import { applySettings, type Setting } from './role.js';

export type PlanChoice = 'normal' | 'sift';

const SETTINGS = [...FORCED, 'sift.result_cache = off', 'sift.on_decline = fallback'].map((each) => `SET ${each}`);

export class SnapshotSession {
  private constructor(
    private readonly client: pg.ClientBase,
    private readonly defaults: readonly Setting[],
  ) {}

  /** The caller ends the transaction, by closing the connection. `defaults` outlast a RESET ALL. */
  static async begin(client: pg.ClientBase, defaults: readonly Setting[] = []): Promise<SnapshotSession> {
    // Once a query has taken the snapshot, PostgreSQL refuses to make the transaction writable.
    await client.query(['BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY', 'SELECT', ...SETTINGS].join(';'));
    await applySettings(client, defaults);
    return new SnapshotSession(client, defaults);
  }

  ask(plan: PlanChoice, question: Question): Promise<Answer> {
    return this.inSavepoint(plan, () => ask(this.client, question));
  }

  explain(question: Question): Promise<Execution> {
    return this.inSavepoint('sift', () => explain(this.client, question));
  }

  /** Runs a statement whose effect lasts for the rest of the session. */
  async apply(sql: string, params: readonly unknown[] = []): Promise<Answer> {
    await this.client.query('SAVEPOINT setting');
    const answer = await ask(this.client, { sql, params, single: true });
    await this.client.query(`${answer.kind === 'error' ? 'ROLLBACK TO setting;' : ''} RELEASE setting`);
    return answer;
  }

  /** Sets again what this session began with, after the user's file has run RESET ALL. */
  async restoreSettings(): Promise<void> {
    await this.client.query(SETTINGS.join(';'));
    await applySettings(this.client, this.defaults);
  }

  private async inSavepoint<T>(plan: PlanChoice, run: () => Promise<T>): Promise<T> {
    await this.client.query(`SAVEPOINT question; SET LOCAL sift.enabled = ${plan === 'sift'}`);
    const result = await run();
    await this.client.query('ROLLBACK TO question; RELEASE question');
    return result;
  }
}
