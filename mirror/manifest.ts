// The record in PostgreSQL that names one leaf's current generation.
import { z } from 'zod';
import { encoding } from '../kernels/value.js';
import { GENERATION_FILE } from './layout.js';

/** Covers the manifest and the files alike. A generation of another format is built again. */
export const FORMAT = 1;

export const UNIT_PAGES = 256;

const count = z.int().nonnegative();

/** A file with a table `rows`: `address`, then the manifest's columns as `c0`, `c1` and so on. */
export const part = z.object({
  file: z.string().regex(GENERATION_FILE),
  bytes: count,
  rows: count,
  /** The lowest and highest address, or 0 when there are no rows. */
  first: count,
  last: count,
  encodings: z.array(encoding),
});
export type Part = z.infer<typeof part>;

/** The rows added since the base was written. Its file also has a table `removed`, of base rows' addresses. */
const delta = part.extend({
  /** How many rows each base file has lost. */
  lost: z.array(count),
});
export type Delta = z.infer<typeof delta>;

const fileRef = part.pick({ file: true, bytes: true });
export type FileRef = z.infer<typeof fileRef>;

/** This file says what sidecars there are, and holds the rollups. */
const sidecars = fileRef.extend({
  /** The files of those that have their own. */
  others: z.array(fileRef),
  /** A digest of the sidecars that were wanted when these were made. */
  wanted: z.string(),
});
export type Sidecars = z.infer<typeof sidecars>;

const manifest = z.object({
  format: z.literal(FORMAT),
  /** As the shim observed them when the generation was read. */
  facts: z.string(),
  columns: z.array(z.object({ name: z.string(), facts: z.string() })),
  /** In heap order, none empty. */
  base: z.array(part),
  delta: delta.optional(),
  sidecars: sidecars.optional(),
  /** Milliseconds since 1970. */
  writtenAt: count,
});
export type Manifest = z.infer<typeof manifest>;

/** Undefined for a manifest of another format. */
export function parseManifest(text: string): Manifest | undefined {
  try {
    return manifest.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}

export function partsIn({ base, delta }: Manifest): readonly Part[] {
  return delta ? [...base, delta] : base;
}

export function sidecarFiles({ sidecars }: Manifest): readonly FileRef[] {
  return sidecars ? [sidecars, ...sidecars.others] : [];
}

export function filesIn(generation: Manifest): readonly FileRef[] {
  return [...partsIn(generation), ...sidecarFiles(generation)];
}

/** How many units lie between the part's first and last row. */
export function unitsIn({ first, last }: Part): number {
  const unitOf = (address: number): number => Math.floor(address / 65536 / UNIT_PAGES);
  return unitOf(last) - unitOf(first) + 1;
}

export function total(numbers: readonly number[]): number {
  return numbers.reduce((sum, number) => sum + number, 0);
}

export function rowCount(generation: Manifest): number {
  return total(partsIn(generation).map(({ rows }) => rows)) - total(generation.delta?.lost ?? []);
}
