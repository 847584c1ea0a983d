// What a backend is told, and what is logged, when a call fails. Neither may hold a value from a row or a query.
import { ZodError } from 'zod';
import { Decline } from '../kernels/decline.js';
import { isDamage } from '../mirror/damage.js';
import type { Reason } from '../protocol/reasons.js';
import { TooComplex } from '../translate/emit/budget.js';
import { isExhaustion } from './requests.js';
import { StatementFailure } from './run/statements.js';

/** Any error at all becomes a decline, after which the normal plan runs. */
export function reasonFor(error: unknown): Reason {
  if (error instanceof Decline) return error.reason;
  if (isExhaustion(error)) return new TooComplex().reason;
  // Loading live rows and answers raises these too, so they are known by their text.
  const text = error instanceof Error ? error.message : '';
  if (text.startsWith('Out of Memory Error')) {
    return { code: 'memory', message: 'the query needs more than SIFT_MEMORY and SIFT_MAX_SPILL allow' };
  }
  if (/^(IO Error|ENOSPC).*no space left/i.test(text)) return { code: 'disk', message: "the server's disk is full" };
  if (isDamage(error)) return { code: 'mirror-file', message: 'a file of the mirror is damaged, and will be rebuilt' };
  if (error instanceof StatementFailure) return { code: 'raised', message: `DuckDB stopped with: ${error.kind}` };
  if (error instanceof ZodError) {
    return { code: 'version', message: 'the server does not understand the shim; are they of the same version?' };
  }
  return { code: 'internal', message: 'the server failed; see its log' };
}

/** An error's message may quote a row or a constant, so only its kind and its place are logged. */
export function withoutValues(error: unknown): object {
  if (!(error instanceof Error)) return {};
  const kind = (error as NodeJS.ErrnoException).code ?? /^[A-Za-z ]+ Error/.exec(error.message)?.[0] ?? error.name;
  return { kind, stack: error.stack?.split(error.message).at(-1)?.trim() };
}
