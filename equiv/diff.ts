// How two answers differ, for a person to read.
import { type Answer, outline, type Question } from './answer.js';
import { misplacedRow, toleranceOf } from './compare.js';
import { type Row, unmatched } from './rows.js';

const SHOWN_ROWS = 5;
const SHOWN_CHARACTERS = 200;

/** Quoted wherever the bare text could be taken for something else. */
function formatValue(value: string | null): string {
  if (value === null) return 'NULL';
  const shown = value.length > SHOWN_CHARACTERS ? `${value.slice(0, SHOWN_CHARACTERS)}…` : value;
  return /^$|^NULL$|^[\s"]|\s$|[|\p{Cc}]/u.test(shown) ? JSON.stringify(shown) : shown;
}

function formatRows(sign: string, rows: readonly Row[]): string[] {
  const lines = rows.slice(0, SHOWN_ROWS).map((row) => `${sign} ${row.map(formatValue).join(' | ')}`);
  return rows.length > SHOWN_ROWS ? [...lines, `${sign} … and ${rows.length - SHOWN_ROWS} more`] : lines;
}

export function diffOf(normal: Answer, sift: Answer, question: Question): string[] {
  const sides = [`- normal plan: ${outline(normal)}`, `+ sift: ${outline(sift)}`];
  if (normal.kind === 'error' || sift.kind === 'error') return sides;
  if (normal.columns.join() !== sift.columns.join()) {
    return [...sides, 'The columns differ:', `- ${normal.columns.join(', ')}`, `+ ${sift.columns.join(', ')}`];
  }

  const heading = `  ${normal.columns.map((column) => column.slice(0, column.lastIndexOf(' '))).join(' | ')}`;
  const tolerance = toleranceOf(normal, sift, question);
  const { missing, extra } = unmatched(normal.rows, sift.rows, tolerance);
  if (missing.length + extra.length > 0) {
    return [...sides, heading, ...formatRows('-', missing), ...formatRows('+', extra)];
  }
  const at = misplacedRow(normal, sift, tolerance);
  return [
    ...sides,
    `The rows are the same, but their order differs from row ${at + 1} on:`,
    heading,
    ...formatRows('-', normal.rows.slice(at, at + 2)),
    ...formatRows('+', sift.rows.slice(at, at + 2)),
  ];
}
