// A mirror's options as flags of `sift add`: declaring them, reading them, and showing options in that form. A flag
// replaces the option's earlier value, its `--no-` form removes the option, and options that are not mentioned stay.
import { type Command, Option } from 'commander';
import type { MirrorOption, OptionFlag } from '../mirror/option.js';
import { OPTION_ENTRIES } from '../sync/options/registry.js';
import type { MirrorOptions, OptionValues } from '../sync/options/stored.js';
import { UsageError } from './errors.js';
import { shellWord } from './format.js';

/** As commander gives them: by their names in camel case, with an array for a repeatable one, and false for `--no-…`. */
export type OptionFlags = Readonly<Record<string, unknown>>;

const WITH_FLAGS: readonly (MirrorOption & { readonly name: string; readonly flag: OptionFlag })[] =
  OPTION_ENTRIES.flatMap(([name, { flag, ...option }]) => (flag ? { ...option, name, flag } : []));

function collect(text: string, earlier: string[] | false | undefined): string[] {
  return [...(earlier || []), text];
}

export function declareOptionFlags(command: Command): void {
  for (const { flag, default: preset } of WITH_FLAGS) {
    const help = `${flag.help}${flag.repeatable ? '; repeatable' : ''}${preset === undefined ? '' : ` (default: ${preset})`}`;
    const option = new Option(`--${flag.name} <${flag.argument}>`, help);
    command.addOption(flag.repeatable ? option.argParser(collect) : option);
    command.option(`--no-${flag.name}`, flag.removalHelp ?? 'return to the default');
  }
}

/**
 * The options that the flags change, with undefined for each that they remove. Throws a UsageError for a bad value.
 * The flags of the layout are left out, since they can only be read against a table (see sync/options/layout.ts).
 */
export function readOptionFlags(flags: OptionFlags, forOneTable: boolean): MirrorOptions {
  const changes: Record<string, unknown> = {};
  for (const { name, type, flag, perTable } of WITH_FLAGS) {
    const given = flags[new Option(`--${flag.name}`).attributeName()];
    if (given && perTable && !forOneTable) {
      throw new UsageError(`--${flag.name} applies to one table`, 'Run `sift add` once for each table.');
    }
    if (given === undefined || !type.fromFlag) continue;
    if (given === false) {
      changes[name] = undefined;
      continue;
    }
    const texts = [given].flat().map(String);
    const { success, data } = type.schema.safeParse(type.fromFlag(texts));
    if (!success) {
      throw new UsageError(
        `--${flag.name} ${type.flagRequirement ?? type.requirement}, not "${texts.join()}"`,
        `For example: --${flag.name} ${shellWord(flag.example)}`,
      );
    }
    changes[name] = data;
  }
  return changes;
}

/** Each option that is set, as it would be typed in a shell. One that has no flag goes by its name in `sift.add()`. */
export function formatOptions(options: OptionValues): string[] {
  const values: Readonly<Record<string, unknown>> = options;
  return OPTION_ENTRIES.flatMap(([name, { type, flag }]) => {
    const texts = values[name] === undefined ? [] : type.toFlag(values[name]);
    return texts.map((text) => `${flag ? `--${flag.name}` : name} ${shellWord(text)}`);
  });
}
