// Sizes, times and counts as people write them in variables.
import { z } from 'zod';

function withUnit(units: Readonly<Record<string, number>>, example: string): z.ZodType<number, string> {
  const parse = (text: string): number => {
    const [, amount, unit = ''] =
      /^(\d+(?:\.\d+)?) ?([a-z]*)$/.exec(text.trim().toLowerCase().replace('ib', 'b')) ?? [];
    return Number(amount) === 0 ? 0 : Math.round(Number(amount) * (units[unit] ?? Number.NaN));
  };
  return z
    .string()
    .refine((text) => Number.isSafeInteger(parse(text)), { error: `must look like ${example}`, abort: true })
    .transform(parse);
}

const BYTES = Object.fromEntries(
  ['k', 'm', 'g', 't'].flatMap((unit, index) => [unit, `${unit}b`].map((name) => [name, 1024 ** (index + 1)])),
);

/** In bytes. A kB is 1024 of them, as in PostgreSQL. */
export const size: z.ZodType<number, string> = withUnit(BYTES, '512MB or 4GB');

/** Rounded up, in a form that `size` reads. */
export function inMB(bytes: number): string {
  return `${Math.ceil(bytes / 2 ** 20)}MB`;
}

export function sizeBetween(least: string, most: string): z.ZodType<number, string> {
  const fits = (bytes: number): boolean => bytes >= size.parse(least) && bytes <= size.parse(most);
  return size.refine(fits, `must be between ${least} and ${most}`);
}

/** In milliseconds. */
export const wait: z.ZodType<number, string> = withUnit({ ms: 1, s: 1000, min: 60_000 }, '500ms, 5s or 1min').refine(
  (ms) => ms <= 3_600_000,
  'must be at most 60min',
);

export function countUpTo(most: number): z.ZodType<number, string> {
  const fits = (count: number): boolean => Number.isInteger(count) && count >= 1 && count <= most;
  return z
    .string()
    .refine((text) => fits(Number(text)), `must be a whole number from 1 to ${most}`)
    .transform(Number);
}
