// The part of a sidecar kind that the command line needs as it starts: the kind's options, and the name of its advice.
// A kind's entry.ts must import nothing heavy, since every command would then wait for DuckDB and the translator to load.
import type { z } from 'zod';
import type { MirrorOption } from '../mirror/option.js';

export interface SidecarEntry {
  /** The mirror options that declare such sidecars, by their names in `sift.add()`. */
  readonly options: Readonly<Record<string, MirrorOption>>;
  /** The check of `sift suggest` that advises such a sidecar, and the title of that advice on the page. */
  readonly check?: { readonly name: string; readonly title: string };
}

/** The values of an entry's options, as a mirror stores them. An option that is not set is absent. */
export type OptionsOf<Entry extends SidecarEntry> = {
  readonly [Name in keyof Entry['options']]?: z.infer<Entry['options'][Name]['type']['schema']>;
};
