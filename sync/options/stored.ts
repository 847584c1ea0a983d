// Reads a mirror's options from the JSON that `sift.definitions` stores and dumps carry.
import { z } from 'zod';
import { LAYOUT_OPTIONS, type MIRROR_OPTIONS, OPTION_ENTRIES } from './registry.js';

/** An excluded column that has been dropped has no number. */
const layoutColumn = z.object({ name: z.string(), number: z.int().optional() });

/** sql/42-layout.sql describes and writes it. */
const layout = z.object({
  sortBy: z.array(layoutColumn).optional(),
  where: z.object({ text: z.string() }).optional(),
  excluded: z.array(layoutColumn).optional(),
});
export type Layout = z.infer<typeof layout>;

type Entries = typeof MIRROR_OPTIONS;
type LayoutName = keyof typeof LAYOUT_OPTIONS;

/** Options as `sift.add()` takes them. */
export type OptionValues = { readonly [Name in keyof Entries]?: z.infer<Entries[Name]['type']['schema']> };

/** Options as they are stored. Those that the user has not set are absent, and the registry has their defaults. */
export type MirrorOptions = Omit<OptionValues, LayoutName> & { readonly layout?: Layout };

export interface CheckedOptions {
  readonly options: MirrorOptions;
  /** What is wrong with each stored value that is left out of `options`, so that its default applies. */
  readonly optionFaults: readonly string[];
}

/** The members of a stored definition, with their checks. */
const MEMBERS = [
  ...OPTION_ENTRIES.flatMap(([name, { type }]) => (name in LAYOUT_OPTIONS ? [] : { name, ...type })),
  { name: 'layout', schema: layout, requirement: 'must be as `sift add` writes it' },
];

/**
 * A stored value can be invalid: SQL cannot judge every cron pattern, and version 0.1.0 checked little. Such a value
 * must stop no job, so it is left out and reported.
 */
export function checkStoredOptions(stored: Readonly<Record<string, unknown>>): CheckedOptions {
  const options: Record<string, unknown> = {};
  const optionFaults: string[] = [];
  for (const { name, schema, requirement } of MEMBERS) {
    if (stored[name] === undefined) continue;
    const { success, data } = schema.safeParse(stored[name]);
    if (success) options[name] = data;
    else optionFaults.push(`${name} ${requirement}, not ${JSON.stringify(stored[name])}`);
  }
  return { options, optionFaults };
}

/** What `sift.add()` would take to give a mirror these options. */
export function optionValues({ layout, ...others }: MirrorOptions): OptionValues {
  const layoutValues = {
    sortBy: layout?.sortBy?.map(({ name }) => name),
    where: layout?.where?.text,
    excludeColumns: layout?.excluded?.map(({ name }) => name),
  } satisfies Record<LayoutName, unknown>;
  return { ...others, ...layoutValues };
}
