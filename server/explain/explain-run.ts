// Makes what EXPLAIN ANALYZE shows of a finished run.
import type { DescribeRequest, ExplainOptions, Explanation, RunRequest } from '../../protocol/calls.js';
import type { AskPostgres } from '../run/lookup-runner.js';
import type { RunOutcome } from '../run/run.js';
import type { RunContext } from '../run/statements.js';
import { describe } from './describe.js';
import { explanationOf } from './explanation.js';
import { reportOf } from './report.js';

/** The same call without its live and removed rows, which SQL that a user pastes into DuckDB could not read. */
function withoutAttachments(request: RunRequest, explain: ExplainOptions): DescribeRequest {
  const relations = request.relations.map((state) => ({
    ...state,
    leaves: state.leaves.map(({ removed, rows, versions, ...leaf }) => ({
      ...leaf,
      pending: (removed ?? rows ?? versions) === undefined ? 0 : 1,
    })),
  }));
  return { ...request, call: 'describe', explain, relations, unknownParameters: [] };
}

export async function explainRun(
  context: RunContext,
  request: RunRequest,
  explainOptions: ExplainOptions,
  outcome: RunOutcome,
  ask: AskPostgres,
): Promise<Explanation> {
  const report = await reportOf(context.workspace, outcome, context.meter);
  const sql = explainOptions.verbose
    ? (await describe(context, withoutAttachments(request, explainOptions), ask)).sql
    : undefined;
  return explanationOf({ ...report, fragment: outcome.compiled.fragment, sql }, explainOptions);
}
