// One line of JSON for each event. Above the debug level, no line holds a value from a row or a query.
import { type DestinationStream, type Logger, pino, stdSerializers, stdTimeFunctions } from 'pino';
import type { Observer } from '../protocol/observer.js';
import { outcomeOf } from './outcome.js';

/** Matches the DuckDB errors that may quote a value from a row, which is all but those about files and memory. */
const DUCKDB_ERROR = /\b(?!IO |Out of Memory |Memory |of Memory )((?:[A-Z][a-zA-Z]+ |of )+Error): [\s\S]*/;
const WITHHELD = 'SIFT_LOG_LEVEL=debug shows its text';

function withoutValues(message: unknown): unknown {
  return typeof message === 'string' ? message.replace(DUCKDB_ERROR, `$1; ${WITHHELD}`) : message;
}

/** JavaScript's own errors quote the text that they could not parse or convert. */
function safeError(error: unknown): object {
  if (!(error instanceof Error)) return { message: WITHHELD };
  const { message, stack = '' } = error;
  return {
    type: error.constructor.name,
    message: error instanceof SyntaxError || error instanceof RangeError ? WITHHELD : withoutValues(message),
    stack: stack.replace(message, '').match(/(?<=^ {4}at ).*/gm) ?? [],
  };
}

export function createLog(level: string, destination?: DestinationStream): Logger {
  return pino(
    {
      level,
      base: undefined,
      timestamp: stdTimeFunctions.isoTime,
      formatters: { level: (name) => ({ level: name }) },
      serializers: level === 'debug' ? { err: stdSerializers.err } : { err: safeError, message: withoutValues },
    },
    destination,
  );
}

const SLOW_MS = 1000;

/** Logs each call. Plans, and runs that were answered quickly, are routine and logged only at the debug level. */
export function callLogger(log: Logger): Observer {
  return {
    observe(exchange): void {
      const { call, reply, ms } = exchange;
      const result = outcomeOf(exchange);
      const routine = call === 'plan' || (result.outcome === 'answered' && ms < SLOW_MS);
      const answer = reply?.reply === 'rows' && { rows: reply.count, sidecar: reply.sidecar, cached: reply.cached };
      log[routine ? 'debug' : 'info']({ ...result, ...answer, ms: Math.round(ms) }, call);
    },
  };
}
