// A shape is a statement without its values. The run history groups runs by it, so it must never hold a literal.
import { z } from 'zod';
import { storedReason } from './reasons.js';

export const shape = z.object({
  /** The statement on one line, without its comments, and with `?` for each literal and parameter. */
  statement: z.string(),
  /** Which of the statement's fragments this is, from 1, if it has several. */
  part: z.object({ number: z.int(), of: z.int() }).optional(),
  /** The steps that PostgreSQL takes with the fragment's rows, in order. */
  above: z.array(z.string()),
  /** The first reason why any of the statement was left to PostgreSQL. */
  rest: storedReason.optional(),
});
export type Shape = z.infer<typeof shape>;
