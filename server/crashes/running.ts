// Which shapes DuckDB is working on, kept where the supervisor can read it after this process has died.
//
// The two processes share an open file that has no name. A message for each run would do too, but it would wake the
// supervisor twice for every query, while a write to the page cache takes a few microseconds.
import { fstatSync, openSync, readSync, rmSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { makePrivateFolder, randomName, SPOOL } from '../../mirror/layout.js';

/** A slot holds a length, and then that many bytes of JSON. The longest statement of a shape fits. */
const SLOT_BYTES: number = 32 * 1024;
const LENGTH_BYTES = 4;
const EMPTY: Buffer = Buffer.alloc(LENGTH_BYTES);
/**
 * The first slot is reserved for the process's size, which it writes just before it kills itself for being too large.
 */
const CEILING_SLOT = 0;

const runningShape = z.object({ id: z.string(), statement: z.string() });
export type RunningShape = z.infer<typeof runningShape>;

export interface StateAtDeath {
  /** The shapes that were running. Each is listed once, however many of its runs were under way. */
  readonly shapes: readonly RunningShape[];
  /** Set if the process ended itself because it had grown to this size. */
  readonly ceilingBytes: number | undefined;
}

/** Creates and unlinks the shared file, and returns its descriptor for the query process to inherit. */
export function createRunningFile(dataDir: string): number {
  makePrivateFolder(join(dataDir, SPOOL));
  const path = join(dataDir, SPOOL, randomName());
  const descriptor = openSync(path, 'wx+', 0o600);
  rmSync(path);
  return descriptor;
}

function readSlot(descriptor: number, slot: number): unknown {
  const bytes = Buffer.alloc(SLOT_BYTES);
  readSync(descriptor, bytes, 0, SLOT_BYTES, slot * SLOT_BYTES);
  try {
    return JSON.parse(bytes.toString('utf8', LENGTH_BYTES, LENGTH_BYTES + bytes.readUInt32LE()));
  } catch {
    return undefined;
  }
}

/** Reads what the query process last recorded. The supervisor must call this only once that process is dead. */
export function readStateAtDeath(descriptor: number): StateAtDeath {
  const length = Math.ceil(fstatSync(descriptor).size / SLOT_BYTES);
  const slots = Array.from({ length }, (_, slot) => readSlot(descriptor, slot));
  const shapes = slots.flatMap((slot) => runningShape.safeParse(slot).data ?? []);
  return {
    shapes: [...new Map(shapes.map((shape) => [shape.id, shape])).values()],
    ceilingBytes: z.number().safeParse(slots[CEILING_SLOT]).data,
  };
}

export class RunningShapes {
  readonly #taken: Set<number> = new Set([CEILING_SLOT]);

  constructor(private readonly descriptor: number) {}

  async during<T>(shape: RunningShape, work: () => Promise<T>): Promise<T> {
    let slot = 0;
    while (this.#taken.has(slot)) slot++;
    this.#taken.add(slot);
    this.#fill(slot, shape);
    try {
      return await work();
    } finally {
      this.#write(slot, EMPTY);
      this.#taken.delete(slot);
    }
  }

  noteCeiling(bytes: number): void {
    this.#fill(CEILING_SLOT, bytes);
  }

  #fill(slot: number, value: RunningShape | number): void {
    const bytes = Buffer.from(' '.repeat(LENGTH_BYTES) + JSON.stringify(value));
    bytes.writeUInt32LE(bytes.length - LENGTH_BYTES);
    this.#write(slot, bytes);
  }

  #write(slot: number, bytes: Buffer): void {
    try {
      writeSync(this.descriptor, bytes, 0, Math.min(bytes.length, SLOT_BYTES), slot * SLOT_BYTES);
    } catch {
      // The disk is probably full. The run will meet that too if it matters, and decline with a proper reason.
    }
  }
}
