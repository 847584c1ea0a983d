// Whether a rollup, a sketch or path columns would take the place of a scan.

import { duck } from '../../kernels/sql.js';
import { type OpenRelation, rowsIn } from '../../mirror/relation.js';
import type { Check, DeclarationUsage, Finding } from '../../protocol/advice.js';
import type { CandidateScan, ScanRewrite } from '../../sidecars/candidate.js';
import { contentsOf } from '../../sidecars/contents.js';
import { keysOf, type Recipe } from '../../sidecars/recipe.js';
import { covers } from '../../sidecars/use.js';
import { rewritesFor } from '../../sidecars/want.js';
import { declarationOf } from './declaration.js';
import { advise, none, notAssessed, siftCommand } from './findings.js';
import { CannotAssess, measureRecipe, mirrorName, msOf, type Situation } from './situation.js';

/** A smaller table is scanned in about the time that any query takes. */
const FEWEST_ROWS = 10_000;
/** With fewer rows to a group, a rollup is hardly faster than the table. */
const FEWEST_ROWS_PER_GROUP = 10;
/** A sketch also spares hashing each value. */
const FEWEST_ROWS_PER_MARK = 3;
/** About this share of a scan of documents goes to parsing them. */
const PARSING_SHARE = 0.8;

export async function declaredOn(
  situation: Situation,
  table: string,
  relation: OpenRelation,
): Promise<DeclarationUsage[]> {
  const found = new Map<string, DeclarationUsage>();
  const usedIds = situation.used.filter((use) => use.relation === relation).map(({ recipe }) => recipe.id);
  for (const { manifest } of relation.leaves) {
    const { built, refused } = await contentsOf(situation.workspace, manifest);
    for (const { declaration, id } of [...built.map((each) => ({ ...each, id: each.recipe.id })), ...refused]) {
      const key = JSON.stringify(declaration);
      if (declaration) found.set(key, { table, ...declaration, used: usedIds.includes(id) || !!found.get(key)?.used });
    }
  }
  return [...found.values()];
}

/** A flag replaces its earlier values, so the command lists all that are to stay. */
export function declareCommand(table: string, option: DeclarationUsage['option'], texts: readonly string[]): string {
  const flags = [...new Set(texts)].flatMap((text) => [`--${option}`, text]);
  return siftCommand('add', table, ...(flags.length > 0 ? flags : [`--no-${option}`]));
}

function optionOf({ kind }: Recipe): 'rollup' | 'paths' {
  return kind === 'paths' ? kind : 'rollup';
}

function checkOf(recipe: Recipe): Check {
  return recipe.sketch ? 'sketch' : optionOf(recipe);
}

async function exists({ workspace }: Situation, { leaves }: OpenRelation, recipe: Recipe): Promise<boolean> {
  for (const { manifest } of leaves) {
    const { built } = await contentsOf(workspace, manifest);
    if (built.some((each) => each.recipe.kind === recipe.kind && covers(each.recipe, recipe))) return true;
  }
  return false;
}

/** The share of the scan's time that the sidecar would save. It also shows that no row makes its recipe fail. */
async function gainOf(situation: Situation, relation: OpenRelation, recipe: Recipe): Promise<number> {
  const keys = recipe.keys.length > 0 ? duck`approx_count_distinct(hash(${keysOf(recipe)}))` : duck`1`;
  const states = recipe.states.map(({ value }) => duck`${value.call} IS NULL`);
  const [rows = 0, groups = 0] = await measureRecipe(situation, relation, recipe, [duck`count(*)`, keys, ...states]);
  if (recipe.kind === 'paths') return PARSING_SHARE;
  const needed = groups * (recipe.sketch ? FEWEST_ROWS_PER_MARK : FEWEST_ROWS_PER_GROUP);
  if (needed <= rows) return 1 - groups / rows;
  if (needed > rowsIn(relation)) return 0;
  throw new CannotAssess('one file of the mirror has too many groups, but the other files may have the same ones');
}

async function assess(situation: Situation, candidate: CandidateScan, rewrite: ScanRewrite): Promise<Finding> {
  const { relation, scan } = candidate;
  const { recipe } = rewrite;
  const table = mirrorName(scan.table, relation);
  const text = declarationOf(candidate, rewrite, situation.showsValues);
  const gain = await gainOf(situation, relation, recipe);
  if (gain === 0) return none(checkOf(recipe));
  const siblings = (await declaredOn(situation, table, relation)).filter(({ option }) => option === recipe.kind);
  if (siblings.some((each) => each.text === text)) {
    throw new CannotAssess('it is declared, and yet cannot serve; `sift status` may say why');
  }
  const why =
    recipe.kind === 'paths'
      ? `each run parses the documents of ${table}`
      : `each run groups the ${rowsIn(relation)} rows of ${table}`;
  const command = declareCommand(table, optionOf(recipe), [...siblings.map((each) => each.text), text]);
  return advise(checkOf(recipe), command, why, gain * msOf(situation, relation));
}

/** The best sidecar that the scan lacks. A lesser one is looked at only if the better ones are of no use. */
export async function checkSidecars(situation: Situation, candidate: CandidateScan): Promise<readonly Finding[]> {
  const { relation } = candidate;
  if (relation.leaves.length === 0 || rowsIn(relation) < FEWEST_ROWS) return [];
  const doubts: Finding[] = [];
  for (const rewrite of rewritesFor(candidate)) {
    if (await exists(situation, relation, rewrite.recipe)) return doubts;
    try {
      const finding = await assess(situation, candidate, rewrite);
      if (finding.verdict === 'advice') return [finding];
    } catch (error) {
      if (!(error instanceof CannotAssess)) throw error;
      doubts.push(notAssessed(checkOf(rewrite.recipe), error.message));
    }
  }
  return doubts;
}
