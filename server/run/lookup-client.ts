import type { DuckDBDataChunk } from '@duckdb/node-api';
import type { LookupClient } from '../../sidecars/lookup-client.js';
import type { AskPostgres } from './lookup-runner.js';
import { chunksIn, execute, type RunContext, spool } from './statements.js';

/** A chunk gives its values far faster by column than by row. */
function rowsOf(chunk: DuckDBDataChunk): readonly (readonly unknown[])[] {
  const columns = chunk.getColumns();
  return Array.from({ length: chunk.rowCount }, (_, row) => columns.map((column) => column[row]));
}

export function lookupClientFor(context: RunContext, ask: AskPostgres): LookupClient {
  return {
    query: async (sql) => chunksIn(await execute(context, sql)).flatMap(rowsOf),
    ask: async (lookup, lines) => ask(lookup, (await spool(context, lines)).body),
    askAbout: (lookup, texts) =>
      ask(lookup, [Buffer.from(texts.map((text, line) => `${line},"${text.replaceAll('"', '""')}"\n`).join(''))]),
    read: (lookup, addresses) => ask(lookup, [Buffer.from(addresses.map((address) => `${address}\n`).join(''))]),
  };
}
