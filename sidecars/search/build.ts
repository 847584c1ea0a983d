// Makes a generation's search sidecars: a file for each searched column of each part. PostgreSQL's analyzer finds the words.
import { appendFileSync, rmSync, writeFileSync } from 'node:fs';
import { z } from 'zod';
import { duck, quote, tableIn } from '../../kernels/sql.js';
import { at } from '../../kernels/value.js';
import type { OpenPart } from '../../mirror/leaf.js';
import { type FileRef, rowCount } from '../../mirror/manifest.js';
import type { BuildContext, BuiltSidecars } from '../build.js';
import type { Built, Refused } from '../contents.js';
import { withCommonWords } from './build-common.js';
import type { SearchOptions } from './entry.js';
import { SEARCH_KIND, searchRecipe } from './recipe.js';
import { indexStatements } from './tables.js';

const TEXT_TYPES = ['text', 'varchar'];
/** The total length of the texts in one call to PostgreSQL, unless a single one is longer. */
const BATCH_CHARACTERS: number = 2 ** 22;
const SHORTEST_LINE_LIMIT: number = 2 ** 21;
/**
 * Row groups are small, because a search reads at least one for each word, and DuckDB shares work among threads by
 * group.
 */
const ROW_GROUP_SIZE = 32_768;
const SMALL_PART_ROWS = 50_000;

/** Batches of a column's texts, each as a JSON object by address. */
async function* batchesOf({ workspace }: BuildContext, { stored }: OpenPart, position: number): AsyncIterable<string> {
  const { sql } = at(stored.values, position);
  const members = duck`SELECT '"' || address || '":' || to_json(${sql}) FROM ${stored.from} WHERE ${sql} IS NOT NULL`;
  const result = await workspace.connection.stream(members.text);
  let [batch, characters] = [[] as string[], 0];
  for (let chunk = await result.fetchChunk(); chunk?.rowCount; chunk = await result.fetchChunk()) {
    for (const member of chunk.getColumnValues(0).map(String)) {
      batch.push(member);
      characters += member.length;
      if (characters < BATCH_CHARACTERS) continue;
      yield `{${batch.join()}}`;
      [batch, characters] = [[], 0];
    }
  }
  if (batch.length > 0) yield `{${batch.join()}}`;
}

async function indexPart(context: BuildContext, part: OpenPart, position: number, stem: boolean): Promise<FileRef> {
  const { workspace, session, signal } = context;
  const path = workspace.spoolPath();
  const analysis = `SELECT string_agg(key || E'\\t' || sift.postings(value, $2) || E'\\n', '') FROM json_each_text($1)`;
  let longest = SHORTEST_LINE_LIMIT;
  writeFileSync(path, 'address\tlisting\n');
  for await (const batch of batchesOf(context, part, position)) {
    signal.throwIfAborted();
    const lines = Buffer.from(await session.value(z.string(), analysis, batch, stem));
    for (let start = 0, end = 0; start < lines.length; start = end + 1) {
      end = lines.indexOf('\n', start);
      longest = Math.max(longest, 2 * (end - start));
    }
    appendFileSync(path, lines);
  }
  // DuckDB's stream may simply end when it is interrupted, so check that the texts were not cut short.
  signal.throwIfAborted();

  const lines = duck`read_csv(${quote(path)}, columns = {address: 'BIGINT', listing: 'VARCHAR'}, header = true,
    auto_detect = false, delim = '\t', quote = '', escape = '', max_line_size = ${longest})`;
  const places = duck`(SELECT rowid AS place, address FROM ${await workspace.tableOf(part.part.file, 'rows')})`;
  const listings = duck`${lines} JOIN ${places} USING (address)`;
  const fill = async (catalog: string): Promise<void> => {
    for (const statement of indexStatements(catalog, listings)) await workspace.run(statement);
    const texts = duck`SELECT count(${at(part.stored.values, position).sql}) FROM ${part.stored.from}`;
    await workspace.run(
      duck`SELECT error('rows are missing') FROM ${tableIn(catalog, 'totals')} WHERE documents <> (${texts})`,
    );
  };
  const layout = { rowGroupSize: ROW_GROUP_SIZE, isSmall: part.part.rows < SMALL_PART_ROWS };
  return context.writeFile(fill, layout).finally(() => rmSync(path));
}

/** A column that cannot be indexed is listed as refused, so that it does not fail the refresh. */
export async function buildSearchSidecars(context: BuildContext<SearchOptions>): Promise<BuiltSidecars> {
  const { session, signal, manifest, relation, previous } = context;
  const { search = [], stemmer } = context.options;
  const stem = stemmer !== undefined;
  const made = { built: [] as Built[], refused: [] as Refused[], files: [] as FileRef[] };
  for (const { column } of search) {
    const label = { origin: `--search ${column}${stem ? ` --stemmer ${stemmer}` : ''}`, declared: true };
    const position = relation.columns.findIndex(({ name, type }) => name === column && TEXT_TYPES.includes(type.name));
    const value = relation.rows.values[position];
    if (!value) {
      const detail = `the mirror has no text column "${column}"`;
      made.refused.push({ ...label, id: '', kind: SEARCH_KIND, why: 'invalid', detail });
      continue;
    }
    await session.run('SAVEPOINT search');
    try {
      const analyzer = await session.value(z.string(), 'SELECT sift.analyzer($1)', stem);
      const recipe = searchRecipe([{ name: column, type: value.type, encoding: value.encoding }], analyzer);
      const before = previous?.contents.built.find((each) => each.recipe.id === recipe.id);
      const files: Record<string, string> = {};
      const written: FileRef[] = [];
      for (const part of relation.leaves.flatMap(({ parts }) => parts)) {
        const index =
          context.reusableFile(before?.files?.[part.part.file]) ?? (await indexPart(context, part, position, stem));
        files[part.part.file] = index.file;
        written.push(index);
      }
      await session.run('RELEASE search');
      made.files.push(...written);
      made.built.push({ ...label, recipe, rows: rowCount(manifest), files });
    } catch {
      signal.throwIfAborted();
      await session.run('ROLLBACK TO search; RELEASE search');
      made.refused.push({ ...label, id: '', kind: SEARCH_KIND, why: 'failed' });
    }
  }
  const common = await withCommonWords(context, made.built);
  return { ...made, built: common.built, files: [...made.files, ...common.files] };
}
