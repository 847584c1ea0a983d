// Puts one question to the normal plan and to sift, and notes why sift fell back, if it did.
import type pg from 'pg';
import { type Answer, ask, FORCED, NORMAL_PLAN, type Question } from '../../equiv/answer.js';
import { type Execution, explain } from '../../equiv/execution.js';
import type { Database } from '../../sandbox/database.js';

const COMMON = ['jit = off', "statement_timeout = '60s'"];

/** The ways in which a kernel raises. Any other failure means that sift wrote bad SQL, or that DuckDB has a bug. */
const MEANT_FAILURE = /stopped with: (Conversion|Out of Range|Invalid Input) Error/;

export function isFault(fallback: string): boolean {
  return (
    /stopped with|server (failed|does not understand|cannot be reached)|reply was refused|SIFT_MEMORY/.test(fallback) &&
    !MEANT_FAILURE.test(fallback)
  );
}

export class Contest {
  private warnings: string[] = [];

  private constructor(
    readonly oracle: pg.Client,
    private readonly sift: pg.Client,
  ) {
    sift.on('notice', ({ message = '' }) => {
      const reason = /^sift declined the query: (.*)/.exec(message)?.[1];
      if (reason) this.warnings.push(reason);
    });
  }

  static async open(db: Database): Promise<Contest> {
    const oracle = await db.connect(...NORMAL_PLAN, ...COMMON);
    const sift = await db.connect(...FORCED, ...COMMON, 'sift.on_decline = warn', 'sift.result_cache = off');
    return new Contest(oracle, sift);
  }

  expected(question: Question): Promise<Answer> {
    return ask(this.oracle, question);
  }

  async actual(question: Question): Promise<{ answer: Answer; fallback: string | undefined }> {
    this.warnings = [];
    const answer = await ask(this.sift, question);
    return { answer, fallback: this.warnings.find(isFault) ?? this.warnings[0] };
  }

  execution(question: Question): Promise<Execution> {
    return explain(this.sift, question);
  }
}

export function describeQuestion({ sql, params = [], settings = [] }: Question): string {
  const bound = params.length > 0 ? [`-- params ${JSON.stringify(params)}`] : [];
  return [...settings.map((setting) => `SET ${setting};`), ...bound, `${sql};`].join('\n');
}

export const ZONES = ['UTC', 'America/New_York', 'Asia/Kolkata', 'Australia/Lord_Howe'];

export function sqlLiteral(text: string | null, type: string): string {
  return `${text === null ? 'NULL' : `'${text.replaceAll("'", "''")}'`}::${type}`;
}
