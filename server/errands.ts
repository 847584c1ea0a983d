import type { DuckDBDataChunk } from '@duckdb/node-api';
import type { Errands } from '../sidecars/search/errands.js';
import type { AskPostgres } from './preparation.js';
import { type Channel, chunksIn, execute, spool } from './statements.js';

/** A chunk gives its values far faster by column than by row. */
function rowsOf(chunk: DuckDBDataChunk): readonly (readonly unknown[])[] {
  const columns = chunk.getColumns();
  return Array.from({ length: chunk.rowCount }, (_, row) => columns.map((column) => column[row]));
}

export function errandsOf(channel: Channel, ask: AskPostgres): Errands {
  return {
    query: async (sql) => chunksIn(await execute(channel, sql)).flatMap(rowsOf),
    ask: async (lookup, lines) => ask(lookup, (await spool(channel, lines)).body),
    askAbout: (lookup, texts) =>
      ask(lookup, [Buffer.from(texts.map((text, line) => `${line},"${text.replaceAll('"', '""')}"\n`).join(''))]),
    read: (lookup, addresses) => ask(lookup, [Buffer.from(addresses.map((address) => `${address}\n`).join(''))]),
  };
}
