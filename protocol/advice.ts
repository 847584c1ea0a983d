// What would make a query faster. Every check gives its verdict, so silence is never mistaken for an all-clear.
import { z } from 'zod';

export const CHECKS = [
  'settings',
  'mirror',
  'refresh',
  'rollup',
  'paths',
  'sketch',
  'sort',
  'not-in',
  'unused',
] as const;
const check = z.enum(CHECKS);
export type Check = z.infer<typeof check>;

const advice = z.object({
  check,
  verdict: z.literal('advice'),
  /** A shell command if it starts with `sift`, and otherwise SQL. */
  command: z.string(),
  why: z.string(),
  /** An estimate for one run, or for a whole workload once its findings are merged. */
  savesMs: z.number().optional(),
});
export type Advice = z.infer<typeof advice>;

const finding = z.discriminatedUnion('verdict', [
  advice,
  z.object({ check, verdict: z.literal('none') }),
  z.object({ check, verdict: z.literal('not assessed'), why: z.string() }),
]);
export type Finding = z.infer<typeof finding>;

/** A declaration of a table that the query reads. Only a whole workload can show that nothing uses it. */
const declared = z.object({
  table: z.string(),
  option: z.enum(['rollup', 'paths', 'hll']),
  text: z.string(),
  used: z.boolean(),
});
export type DeclarationUsage = z.infer<typeof declared>;

export const assessment = z.object({ findings: z.array(finding), declared: z.array(declared) });
export type Assessment = z.infer<typeof assessment>;
