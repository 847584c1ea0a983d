// One leaf's generation, opened for some columns. Every table here also has the column `address`.
import { at, type Rows } from '../kernels/value.js';
import type { PgType } from '../protocol/type.js';
import { storedColumn } from './csv.js';
import { type Manifest, type Part, partsIn } from './manifest.js';
import { type AddressTest, type Removal, within, without } from './removal.js';
import type { Workspace } from './workspace.js';

export interface NamedColumn {
  readonly name: string;
  readonly type: PgType;
}

export interface OpenPart {
  readonly part: Part;
  /** All that its file holds. */
  readonly stored: Rows;
  /** For its rows that the generation no longer has, and for those that the change log removes from it. */
  readonly lost: readonly AddressTest[];
  readonly leaving: readonly AddressTest[];
}

export interface OpenLeaf {
  readonly manifest: Manifest;
  /** Those that still have rows. */
  readonly parts: readonly OpenPart[];
}

export async function openLeaf(
  workspace: Workspace,
  manifest: Manifest,
  columns: readonly NamedColumn[],
  removal?: Removal,
): Promise<OpenLeaf> {
  const { delta } = manifest;
  const parts: OpenPart[] = [];
  for (const [index, part] of partsIn(manifest).entries()) {
    const lost = delta?.lost[index] ?? 0;
    if (lost === part.rows) continue;
    const values = columns.map(({ name, type }) => {
      const position = manifest.columns.findIndex((column) => column.name === name);
      return storedColumn(type, at(part.encodings, position), position);
    });
    parts.push({
      part,
      stored: { from: `${await workspace.attach(part.file)}.rows`, values },
      lost: delta && lost > 0 ? [{ key: 'address', table: `${await workspace.attach(delta.file)}.removed` }] : [],
      leaving: (await removal?.tests(part)) ?? [],
    });
  }
  return { manifest, parts };
}

/** Of a table that has the part's addresses, the rows that the snapshot still sees. */
export function surviving(table: string, { lost, leaving }: OpenPart): string {
  return without(table, [...leaving, ...lost]);
}

export function keptRows(part: OpenPart): Rows {
  return { ...part.stored, from: surviving(part.stored.from, part) };
}

/** The generation's rows that the change log removes. */
export function leavingRows({ stored, lost, leaving }: OpenPart): readonly Rows[] {
  return leaving.map((test) => ({ ...stored, from: without(within(stored.from, test), lost) }));
}
