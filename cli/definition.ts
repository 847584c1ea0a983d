// From the flags of `sift add` to changes of a mirror's options. A flag replaces the option's earlier value, its
// `--no-` form removes the option, and the options that are not mentioned stay.
import { type MirrorOptions, mirrorOptions } from '../sync/definition.js';
import { UsageError } from './errors.js';

/** As commander gives them, with false for `--no-…`. */
export interface DefinitionFlags {
  readonly sidecarBudget?: string | false;
}

/** The flags that name no column, and so suit several tables at once. */
const FOR_ANY_TABLE: ReadonlySet<string> = new Set<keyof DefinitionFlags>(['sidecarBudget']);

function percentage(text: string): number {
  const percent = mirrorOptions.shape.sidecarBudget.unwrap().safeParse(Number(/^([\d.]+) ?%?$/.exec(text)?.[1]));
  if (percent.success) return percent.data;
  throw new UsageError(`--sidecar-budget takes a percentage from 0 to 1000, not "${text}"`, 'For example: 25');
}

function change<Flag, Option extends keyof MirrorOptions>(
  option: Option,
  flag: Flag | false | undefined,
  read: (flag: Flag) => MirrorOptions[Option],
): MirrorOptions {
  return flag === undefined ? {} : { [option]: flag === false ? undefined : read(flag) };
}

export function definitionOf(flags: DefinitionFlags, forOneTable: boolean): MirrorOptions {
  const [particular] = Object.entries(flags).find(([name, value]) => value && !FOR_ANY_TABLE.has(name)) ?? [];
  if (particular && !forOneTable) {
    const flag = particular.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
    throw new UsageError(`--${flag} applies to one table`, 'Run `sift add` once for each table.');
  }
  return {
    ...change('sidecarBudget', flags.sidecarBudget, percentage),
  };
}
