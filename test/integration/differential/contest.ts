// Puts one question to the normal plan and to sift, and notes why sift fell back, if it did.
import { setTimeout as sleep } from 'node:timers/promises';
import type pg from 'pg';
import { type Answer, ask, FORCED, NORMAL_PLAN, type Question } from '../../../equiv/answer.js';
import { type Execution, explain } from '../../../equiv/execution.js';
import type { Serving } from '../../../tools/sandbox/command.js';
import type { Database } from '../../../tools/sandbox/database.js';

const COMMON = ['jit = off', "statement_timeout = '60s'"];

/** The ways in which a kernel raises. Any other failure means that sift wrote bad SQL, or that DuckDB has a bug. */
const MEANT_FAILURE = /stopped with: (Conversion|Out of Range|Invalid Input) Error/;

const FAILURE = /stopped with|the (sift )?server |reply was refused|SIFT_MEMORY/;

const LOST = 'server was lost';
const SILENT = 'did not answer in time';
/** Longer than the shim leaves a server alone after an outage, and than the supervisor takes to replace a process. */
const OUTAGE_MS = { lost: 3000, silent: 10_500 } as const;

export function isFault(fallback: string): boolean {
  return FAILURE.test(fallback) && !MEANT_FAILURE.test(fallback);
}

interface Outcome {
  readonly answer: Answer;
  readonly fallback: string | undefined;
}

export class Contest {
  private warnings: string[] = [];

  private constructor(
    readonly oracle: pg.Client,
    private readonly sift: pg.Client,
    private readonly server: Serving,
  ) {
    sift.on('notice', ({ message = '' }) => {
      const reason = /^sift declined the query: (.*)/.exec(message)?.[1];
      if (reason) this.warnings.push(reason);
    });
  }

  static async open(db: Database, server: Serving): Promise<Contest> {
    const oracle = await db.connect(...NORMAL_PLAN, ...COMMON);
    const sift = await db.connect(...FORCED, ...COMMON, 'sift.on_decline = warn', 'sift.result_cache = off');
    return new Contest(oracle, sift, server);
  }

  /** How often the process that holds DuckDB has died. The answers do not show it, since the normal plan steps in. */
  get crashes(): number {
    return this.server.output().split('"msg":"the query process died"').length - 1;
  }

  expected(question: Question): Promise<Answer> {
    return ask(this.oracle, question);
  }

  async actual(question: Question): Promise<Outcome> {
    const first = await this.attempt(question);
    // A busy machine can make the server late once. Twice is a fault.
    return first.fallback?.includes(SILENT) ? this.attempt(question) : first;
  }

  private async attempt(question: Question): Promise<Outcome> {
    this.warnings = [];
    const answer = await ask(this.sift, question);
    const fallback = this.warnings.find(isFault) ?? this.warnings[0];
    // The next questions would otherwise never reach the server.
    if (fallback?.includes(LOST)) await sleep(OUTAGE_MS.lost);
    if (fallback?.includes(SILENT)) await sleep(OUTAGE_MS.silent);
    return { answer, fallback };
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
