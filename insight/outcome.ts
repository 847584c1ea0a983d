// Classifies a finished call, so that the log, the metrics and the run history agree on how it ended.
import type { CompletedCall } from '../protocol/observer.js';
import type { Reason } from '../protocol/reasons.js';

export type CallOutcome =
  { readonly outcome: 'answered' | 'cancelled' } | { readonly outcome: 'declined'; readonly reason: Reason };

/** A plan with any cut counts as answered, though it may leave some of the query to PostgreSQL. */
export function outcomeOf({ reply }: CompletedCall): CallOutcome {
  if (!reply) return { outcome: 'cancelled' };
  if (reply.reply === 'declined') return { outcome: 'declined', reason: reply.reason };
  if (reply.reply !== 'plan' || reply.cuts.length > 0) return { outcome: 'answered' };
  const reason: Reason = reply.declined ?? { code: 'no-gain', message: 'no part of the query would gain from DuckDB' };
  return { outcome: 'declined', reason };
}
