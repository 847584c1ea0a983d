// From the flags of `sift add` to changes of a mirror's options. A flag replaces the option's earlier value, its
// `--no-` form removes the option, and the options that are not mentioned stay.
import { type MirrorOptions, mirrorOptions } from '../sync/options/definition.js';
import type { LayoutChanges } from '../sync/options/layout.js';
import { UsageError } from './errors.js';

/** As commander gives them, with false for `--no-…`. */
export interface DefinitionFlags extends LayoutChanges {
  readonly rollup?: string[] | false;
  readonly paths?: string[] | false;
  readonly hll?: string[] | false;
  readonly search?: string[] | false;
  readonly stemmer?: string | false;
  readonly sidecarBudget?: string | false;
  readonly refreshSchedule?: string | false;
  readonly refreshAfter?: string | false;
  readonly compactSchedule?: string | false;
  readonly sidecarSchedule?: string | false;
  readonly collectSchedule?: string | false;
  readonly purgeWithin?: string | false;
}

const TIMES = ['refreshSchedule', 'compactSchedule', 'sidecarSchedule', 'collectSchedule', 'purgeWithin'] as const;

/** The flags that name no column, and so suit several tables at once. */
const FOR_ANY_TABLE: ReadonlySet<string> = new Set<keyof DefinitionFlags>(['sidecarBudget', 'refreshAfter', ...TIMES]);

function percentage(text: string): number {
  const percent = mirrorOptions.shape.sidecarBudget.unwrap().safeParse(Number(/^([\d.]+) ?%?$/.exec(text)?.[1]));
  if (percent.success) return percent.data;
  throw new UsageError(`--sidecar-budget takes a percentage from 0 to 1000, not "${text}"`, 'For example: 25');
}

function distinct(texts: string[]): string[] {
  return [...new Set(texts)];
}

const FIELD = /\s*(?:"((?:[^"]|"")+)"|([\p{L}_][\p{L}\d_$]*))\s*(?:\^\s*([\d.]+)\s*)?(?:,|$)/guy;

function searchFields(lists: string[]): MirrorOptions['search'] {
  const text = lists.join();
  const found = [...text.matchAll(FIELD)];
  const fields = found.map(([, quoted, bare = '', weight = '1']) => ({
    column: quoted?.replaceAll('""', '"') ?? bare.replace(/[A-Z]/g, (letter) => letter.toLowerCase()),
    weight: Number(weight),
  }));
  const isWhole = found.length > 0 && found.map(([piece]) => piece).join('') === text;
  const isDistinct = new Set(fields.map(({ column }) => column)).size === fields.length;
  if (isWhole && isDistinct && mirrorOptions.shape.search.safeParse(fields).success) return fields;
  throw new UsageError(
    `--search takes columns, each once and perhaps with a weight up to 10000, not "${text}"`,
    'For example: --search "title^3, body"',
  );
}

function stemmer(text: string): 'en' {
  if (/^en(glish)?$/i.test(text)) return 'en';
  throw new UsageError(`--stemmer knows only English, not "${text}"`, 'For example: --stemmer en');
}

function change<Flag, Option extends keyof MirrorOptions>(
  option: Option,
  flag: Flag | false | undefined,
  read: (flag: Flag) => MirrorOptions[Option],
): MirrorOptions {
  return flag === undefined ? {} : { [option]: flag === false ? undefined : read(flag) };
}

function flagOf(option: string): string {
  return `--${option.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
}

function time(option: (typeof TIMES)[number], text: string): string {
  const [issue] = mirrorOptions.shape[option].safeParse(text).error?.issues ?? [];
  if (!issue) return text;
  throw new UsageError(`${flagOf(option)} ${issue.message}, not "${text}"`, 'Nothing has been changed.');
}

function rowCount(text: string): number {
  const rows = mirrorOptions.shape.refreshAfter.unwrap().safeParse(Number(text.replace(/[,_]/g, '')));
  if (rows.success) return rows.data;
  throw new UsageError(`--refresh-after takes a number of rows from 1, not "${text}"`, 'For example: 10000');
}

export function definitionOf(flags: DefinitionFlags, forOneTable: boolean): MirrorOptions {
  const [particular] = Object.entries(flags).find(([name, value]) => value && !FOR_ANY_TABLE.has(name)) ?? [];
  if (particular && !forOneTable) {
    throw new UsageError(`${flagOf(particular)} applies to one table`, 'Run `sift add` once for each table.');
  }
  return {
    ...change('rollups', flags.rollup, distinct),
    ...change('paths', flags.paths, distinct),
    ...change('hll', flags.hll, distinct),
    ...change('search', flags.search, searchFields),
    ...change('stemmer', flags.stemmer, stemmer),
    ...change('sidecarBudget', flags.sidecarBudget, percentage),
    ...change('refreshAfter', flags.refreshAfter, rowCount),
    ...Object.assign({}, ...TIMES.map((option) => change(option, flags[option], (text: string) => time(option, text)))),
  };
}
