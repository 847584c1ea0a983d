// Decides which wished rollups become one. That saves room and work in each refresh, and must cost no query much: a
// query reads all the groups of its rollup, however few it needs.
import type { Contents } from '../contents.js';
import { isJson } from '../expressions.js';
import { idsServedBy, type Recipe } from '../recipe.js';
import { MOST_MEMBERS, unionOf, unionsOf } from '../union.js';
import { isSketch } from './grouping.js';

/** A union may have this many times the groups of its larger half. */
const MOST_GROWTH = 1.25;
/** It may have this many times the groups of its smallest member, or else so few that reading them takes no time. */
const MOST_SLOWDOWN = 1.5;
const FEW_GROUPS = 1024;
/** Counting a union's groups reads the whole leaf, so one refresh tries no more than this many. */
const MOST_TRIALS = 8;

/** Counts the groups of a recipe. Undefined if it cannot be built. */
export type CountGroups = (recipe: Recipe) => Promise<number | undefined>;

/**
 * Only rollups of one family are combined. A refresh parses the documents that a rollup reads for each changed row, and
 * a sketch is shown as a kind of its own.
 */
function familyOf(recipe: Recipe): string {
  const documents = recipe.inputs.filter(({ type }) => isJson(type)).map(({ name }) => name);
  return JSON.stringify([isSketch(recipe), [...new Set(documents)].sort()]);
}

/**
 * One recipe for each set of keys. That needs no look at the data, so all partitions agree on it. Recipes that unnest
 * an array are left out.
 */
export function bySameKeys(wished: readonly Recipe[]): readonly Recipe[] {
  const classes = new Map<string, Recipe[]>();
  for (const recipe of wished.filter(({ expansions }) => expansions.length === 0)) {
    const key = familyOf(recipe) + recipe.keys.join();
    classes.set(key, [...(classes.get(key) ?? []), recipe]);
  }
  return [...classes.values()].flatMap(unionsOf);
}

/** The recipes, with those that the previous generation had combined in that same union again. */
function withEarlierUnions(recipes: readonly Recipe[], earlier: Contents | undefined): readonly Recipe[] {
  let current = recipes;
  for (const { recipe: union } of earlier?.built ?? []) {
    const inside = current.filter((each) => idsServedBy(each).every((id) => union.members?.includes(id)));
    if (inside.flatMap(idsServedBy).length !== union.members?.length) continue;
    current = [...current.filter((each) => !inside.includes(each)), union];
  }
  return current;
}

interface Counted {
  readonly recipe: Recipe;
  readonly groups: number;
  /** The groups of its smallest member, as far as that is known. */
  readonly fewest: number;
  readonly isNew: boolean;
}

function mostGroupsOf(a: Counted, b: Counted): number {
  const harmless = Math.max(MOST_SLOWDOWN * Math.min(a.fewest, b.fewest), FEW_GROUPS);
  return Math.min(MOST_GROWTH * Math.max(a.groups, b.groups), harmless);
}

/** Two rollups that were both there before have been tried already. */
function isWorthTrying(a: Counted, b: Counted): boolean {
  return (
    (a.isNew || b.isNew) &&
    familyOf(a.recipe) === familyOf(b.recipe) &&
    idsServedBy(a.recipe).length + idsServedBy(b.recipe).length <= MOST_MEMBERS &&
    Math.max(a.groups, b.groups) <= mostGroupsOf(a, b)
  );
}

/** How many keys of the recipe that has fewer are missing from the other. With none, their union adds no group. */
function keysApart({ recipe: a }: Counted, { recipe: b }: Counted): number {
  return new Set([...a.keys, ...b.keys]).size - Math.max(a.keys.length, b.keys.length);
}

/** Also combines recipes with different keys, where the data shows that their union has hardly more groups. */
export async function byFewGroups(
  recipes: readonly Recipe[],
  earlier: Contents | undefined,
  count: CountGroups,
): Promise<readonly Recipe[]> {
  const known = new Set(
    [...(earlier?.built ?? []).map(({ recipe }) => recipe), ...(earlier?.refused ?? [])].map(({ id }) => id),
  );
  const uncounted: Recipe[] = [];
  const counted: Counted[] = [];
  for (const recipe of withEarlierUnions(recipes, earlier)) {
    const groups = await count(recipe);
    // The members of an earlier union may have had fewer groups than it, by as much as the limit allows.
    const fewest = (groups ?? 0) / (recipes.some(({ id }) => id === recipe.id) ? 1 : MOST_SLOWDOWN);
    if (groups === undefined) uncounted.push(recipe);
    else counted.push({ recipe, groups, fewest, isNew: !known.has(recipe.id) });
  }

  let trials = 0;
  const kept: Counted[] = [];
  const joined = async (next: Counted): Promise<Counted> => {
    const partners = kept.filter((each) => isWorthTrying(each, next));
    for (const partner of partners.sort((a, b) => keysApart(a, next) - keysApart(b, next))) {
      if (trials++ >= MOST_TRIALS) break;
      const recipe = unionOf([partner.recipe, next.recipe]);
      const groups = await count(recipe);
      if (groups === undefined || groups > mostGroupsOf(partner, next)) continue;
      kept.splice(kept.indexOf(partner), 1);
      return { recipe, groups, fewest: Math.min(partner.fewest, next.fewest), isNew: true };
    }
    return next;
  };
  // From the largest down, so that a small rollup finds the one that has its keys already.
  for (const next of counted.sort((a, b) => b.groups - a.groups)) kept.push(await joined(next));
  return [...kept.map(({ recipe }) => recipe), ...uncounted];
}
