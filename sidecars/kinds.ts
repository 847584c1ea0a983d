// Loads the code of the kinds in the registry. No file in a kind's folder may import this one, even by way of another,
// because it would then wait for itself to load.
import type { Declaration, DeclarationForm } from './declaration.js';
import type { SidecarKind } from './kind.js';
import type { Recipe } from './recipe.js';
import { SIDECAR_REGISTRY } from './registry.js';

const modules = await Promise.all(SIDECAR_REGISTRY.map((entry) => entry.load()));

/** Each kind once, in the registry's order. */
export const KINDS: readonly SidecarKind[] = [...new Set(modules.map(({ kind }) => kind))];

export const DECLARATION_FORMS: readonly DeclarationForm[] = KINDS.flatMap(({ forms = [] }) => forms);

/** Undefined for a stored recipe whose kind this version of sift does not know. */
export function kindOf(recipe: Recipe): SidecarKind | undefined {
  return KINDS.find(({ name }) => name === recipe.kind);
}

/** What users see a sidecar called, in `sift status`, in EXPLAIN and on the page. */
export function labelOf(recipe: Recipe): string {
  return kindOf(recipe)?.label?.(recipe) ?? recipe.kind;
}

/** The declarations among a mirror's options, in the order in which they are built. */
export function declarationsOf(options: object): readonly Declaration[] {
  return DECLARATION_FORMS.flatMap((form) =>
    (form.textsIn(options) ?? []).map((text) => ({ option: form.flag, text })),
  );
}

export function formOf({ option }: Declaration): DeclarationForm {
  const form = DECLARATION_FORMS.find(({ flag }) => flag === option);
  if (!form) throw new RangeError(`no kind of sidecar is declared with --${option}`);
  return form;
}
