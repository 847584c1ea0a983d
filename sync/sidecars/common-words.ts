// Makes the table of common words of each large part, from its search sidecars.

import { duck, type Sql, tableIn } from '../../kernels/sql.js';
import { at, partsOf } from '../../kernels/value.js';
import { columnBytes } from '../../mirror/column-bytes.js';
import type { OpenPart } from '../../mirror/leaf.js';
import type { FileRef } from '../../mirror/manifest.js';
import type { OpenRelation } from '../../mirror/relation.js';
import type { Built } from '../../sidecars/contents.js';
import { COMMON_SHARE, type CommonWords, commonStatements, copiesAmong } from '../../sidecars/search/common.js';
import { tablesIn } from '../../sidecars/search/tables.js';
import { writeDatabase } from '../refresh/file.js';
import type { LeafTask } from '../refresh/task.js';
import { type Earlier, keptFile } from './earlier.js';

interface Made {
  readonly file: FileRef;
  /** For each search sidecar. */
  readonly fields: readonly CommonWords[];
}

/** The earlier table serves if it was made from all of these files. */
function keptTable(task: LeafTask, { part }: OpenPart, built: readonly Built[], earlier?: Earlier): Made | undefined {
  const fields = built.flatMap(({ files }) => {
    const before = earlier?.contents.built.find((each) => each.files?.[part.file] === files?.[part.file]);
    return before?.common?.[part.file] ?? [];
  });
  const file = fields.length === built.length ? keptFile(task, earlier, fields[0]?.file) : undefined;
  return file && { file, fields };
}

async function newTable(
  { workspace, folder, sizes }: LeafTask,
  open: OpenPart,
  built: readonly Built[],
): Promise<Made | undefined> {
  const { part, stored } = open;
  const fields: { postings: Sql; words: string[] }[] = [];
  for (const { files } of built) {
    const { postings, dictionary } = tablesIn(await workspace.attach(files?.[part.file] ?? ''));
    const common = await workspace.query(duck`SELECT word FROM ${dictionary}
      WHERE documents * ${COMMON_SHARE} >= ${part.rows} ORDER BY documents DESC, word LIMIT ${sizes.commonWords.most}`);
    fields.push({ postings, words: common.map(([word]) => String(word)) });
  }
  if (fields.every(({ words }) => words.length === 0)) return undefined;

  const catalog = await workspace.attach(part.file);
  const bytes = await columnBytes(workspace, open);
  const columns = stored.values
    .flatMap(partsOf)
    .map(({ text }) => text)
    .filter((name) => bytes.has(name));
  const copies = copiesAmong(new Map(columns.map((name) => [name, (bytes.get(name) ?? 0) / part.rows])));
  const source = { table: tableIn(catalog, 'rows'), rows: part.rows, copies, fields };
  const file = await writeDatabase(workspace, folder, async (written) => {
    for (const statement of commonStatements(written, source)) await workspace.run(statement);
    return {};
  });
  return { file, fields: fields.map(({ words }, field) => ({ file: file.file, field, words, copies })) };
}

/** The same sidecars, with the tables that their parts have. Without one, a search is only slower. */
export async function withCommonWords(
  task: LeafTask,
  relation: OpenRelation,
  built: readonly Built[],
  earlier: Earlier | undefined,
): Promise<{ readonly built: Built[]; readonly files: readonly FileRef[] }> {
  const tables = new Map<string, Made>();
  for (const part of relation.leaves.flatMap(({ parts }) => parts)) {
    if (part.part.rows < task.sizes.commonWords.fewestRows) continue;
    const made =
      keptTable(task, part, built, earlier) ??
      (await newTable(task, part, built).catch(() => task.signal.throwIfAborted()));
    if (made) tables.set(part.part.file, made);
  }
  const commonOf = (field: number): Built['common'] =>
    Object.fromEntries([...tables].map(([part, { fields }]) => [part, at(fields, field)]));
  return {
    built: built.map((each, field) => ({ ...each, common: commonOf(field) })),
    files: [...tables.values()].map(({ file }) => file),
  };
}
