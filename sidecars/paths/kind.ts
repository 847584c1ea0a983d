// Path columns hold expressions over JSON documents as plain columns, with a row for each row of the table, or for each
// item of an array that they unnest. A query that reads them parses no document.
import { type CandidateScan, rewriteScan } from '../candidate.js';
import type { DeclarationForm } from '../declaration.js';
import type { OptionsOf } from '../entry.js';
import { isJson, readsJson, testsParameter } from '../expressions.js';
import type { KeyPolicy, RecipeShape } from '../factor.js';
import type { SidecarAdvice, SidecarKind } from '../kind.js';
import { standInFromStored } from '../match.js';
import { newPathsBuilder } from './build.js';
import { PATHS } from './entry.js';
import { pathRows } from './read.js';

type PathsOptions = OptionsOf<typeof PATHS>;

const SHAPE: RecipeShape = { kind: 'paths' };
/** Declared path columns come with copies of the table's other columns, except those of these large types. */
const NOT_COPIED = /^(jsonb?|bytea|xml|tsvector|_.*)$/;
/** About this share of a scan of documents goes to parsing them. */
const PARSING_SHARE = 0.8;

const form: DeclarationForm<PathsOptions> = {
  flag: 'paths',
  example: `--paths "attributes->>'channel'" or --paths "line->>'sku' FROM jsonb_array_elements(items) line"`,
  textsIn: ({ paths }) => paths,
  itemFault({ grouping, targets }) {
    if (grouping) return 'an aggregate belongs in --rollup';
    const expr = targets[0]?.expr;
    return expr?.kind === 'column' && expr.range === 0 ? 'name a member, not a whole column' : undefined;
  },
  async bind({ list, columns, analyse, recipeOf }) {
    const copies = columns.filter(({ type }) => !NOT_COPIED.test(type.name)).map(({ sql }) => `, ${sql}`);
    return recipeOf(SHAPE, await analyse([...list, ...copies]));
  },
};

/** Keeps what the filters compare rather than their outcomes, so that the columns serve any values of the parameters. */
const JSON_EXPRESSIONS: KeyPolicy = {
  ...SHAPE,
  takes: (expr, _, isCondition) => readsJson(expr) && !(isCondition && testsParameter(expr)),
  takesDays: () => false,
};

function readsDocuments({ inputs }: CandidateScan): boolean {
  return [...inputs.values()].some(({ type }) => isJson(type));
}

const advice: SidecarAdvice = {
  propose(candidate) {
    const rewrite = readsDocuments(candidate) && rewriteScan(candidate, JSON_EXPRESSIONS);
    return rewrite ? [rewrite] : [];
  },
  flag: form.flag,
  impliesColumns: true,
  checkOf: () => PATHS.check.name,
  gain: () => PARSING_SHARE,
  why: (table) => `each run parses the documents of ${table}`,
};

export const kind: SidecarKind<PathsOptions> = {
  name: SHAPE.kind,
  forms: [form],
  newBuilder: newPathsBuilder,
  // The copies of plain columns are no quicker to read than the table's own.
  rewrite: async (workspace, candidate) =>
    readsDocuments(candidate) ? standInFromStored(workspace, candidate, SHAPE, pathRows) : undefined,
  advice,
};
