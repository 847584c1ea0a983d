// The reason codes of protocol/reasons.ts, written out for C, SQL and the docs.
import { REASONS, type ReasonGroup } from '../../protocol/reasons.js';
import { markdownTable } from './markdown.js';

const NOTICE = 'Generated from protocol/reasons.ts by `npm run generate`. Do not edit.';
const BY_CODE = [...REASONS].sort(([a], [b]) => (a < b ? -1 : 1));

export function reasonListHeader(): string {
  const lines = BY_CODE.map(([code, { transient = false }]) => {
    const symbol = `SIFT_REASON_${code.toUpperCase().replaceAll('-', '_')}`;
    return `SIFT_REASON(${symbol}, "${code}", ${transient})`;
  });
  return `/*
 * reason_list.h
 *\t  ${NOTICE}
 *
 * Whoever includes this file defines SIFT_REASON(symbol, name, transient)
 * first, so it has no include guard.
 */
${lines.join('\n')}
`;
}

export function reasonView(): string {
  const rows = BY_CODE.map(([code, { wayOut }]) => `  ('${code}', '${wayOut.replaceAll("'", "''")}')`);
  return `
-- ${NOTICE}
CREATE OR REPLACE VIEW sift.reason_codes (code, way_out) AS VALUES
${rows.join(',\n')};
COMMENT ON VIEW sift.reason_codes IS 'Why sift may leave work to PostgreSQL, and what to do about it';
`;
}

export function reasonTable(group: ReasonGroup): string {
  const rows = [...REASONS].flatMap(([code, entry]) => (entry.group === group ? [[`\`${code}\``, entry.cause]] : []));
  return markdownTable(['code', 'cause'], rows);
}
