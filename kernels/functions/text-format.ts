// Kernels that write values into a constant template: format, and to_char of a number.
import { NUMERIC } from '../../protocol/builtins.js';
import { type CallSite, entriesFor, type Family, type ScalarKernel } from '../kernel.js';
import { duck, joinSql, quote, type Sql } from '../sql.js';
import { print } from '../storage.js';
import { isDecimal } from '../types/numeric.js';
import { mapParts, native } from '../value.js';
import { integerToNumeric, roundedTo } from './numeric.js';
import { outputOf } from './text.js';

const FORMAT_TOKEN = /%(?:([1-9]\d?)\$)?s|%%|[^%]+/gy;

/** For a template with `%s`, `%2$s` and `%%`. Widths and the quoting specifiers go by lookup. */
const format: ScalarKernel = (site, { constant: template }, ...args) => {
  const tokens = [...(template ?? '').matchAll(FORMAT_TOKEN)];
  if (tokens.map(([text]) => text).join('') !== template) return undefined;
  let position = 0;
  // An argument that is not shown must still be evaluated, since it may raise.
  const unused = new Set(args.filter(({ constant }) => constant === undefined));
  const pieces = tokens.map(([text, given]) => {
    if (text === '%%' || !text.startsWith('%')) return quote(text === '%%' ? '%' : text);
    position = given ? Number(given) : position + 1;
    const arg = args[position - 1];
    if (arg) unused.delete(arg);
    return arg && outputOf(site, arg);
  });
  return unused.size === 0 && pieces.every((piece) => piece !== undefined)
    ? native(site.type, duck`concat(${[quote(''), ...pieces]})`)
    : undefined;
};

/** `G`, `D` and `L` follow the session's locale, so only their plain counterparts are here. */
const NUMBER_TEMPLATE = /^(FM|fm)?(\$?)([90]+(?:,[90]+)*)(?:\.([90]+))?(%?)$/;
const LONGEST_TEMPLATE = 40;

/** The digits with a comma wherever the template has one between two of them. */
function grouped(digits: Sql, template: string): Sql {
  const sizes = template.split(',').map(({ length }) => length);
  if (sizes.length === 1) return digits;
  const groups = sizes.map((size, index) => {
    const after = sizes.slice(index + 1).reduce((sum, each) => sum + each, 0);
    return duck`nullif(right(${after > 0 ? duck`left(${digits}, ${-after})` : digits}, ${size}), '')`;
  });
  return duck`concat_ws(',', ${groups})`;
}

/** The decimals that `FM` leaves: it drops the zeros at the end, apart from those that a `0` asks for. */
function withoutFill(site: CallSite, decimals: Sql, template: string): Sql {
  const kept = template.lastIndexOf('0') + 1;
  return site.share(duck`(left(${decimals}, ${kept}) || rtrim(substring(${decimals}, ${kept + 1}), '0'))`);
}

const numberToChar: ScalarKernel = (site, value, { constant: template }) => {
  const [, fillMode, prefix = '', whole, fraction = '', suffix = ''] = NUMBER_TEMPLATE.exec(template ?? '') ?? [];
  const numericSite = { ...site, type: NUMERIC };
  const number = value.type.name === 'numeric' ? value : integerToNumeric(numericSite, value);
  if (whole === undefined || whole.length + fraction.length > LONGEST_TEMPLATE || !isDecimal(number)) return undefined;
  const text = site.share(print(mapParts(roundedTo(numericSite, number, fraction.length), site.share)));
  const places = whole.replaceAll(',', '');
  const digits = site.share(duck`ltrim(split_part(${text}, '.', 1), '-0')`);
  const allDecimals = duck`split_part(${text}, '.', 2)`;
  const decimals = fillMode ? withoutFill(site, allDecimals, fraction) : allDecimals;

  // A `0` asks for a digit in its place and in all later ones. A lone zero is otherwise shown only if no decimal is.
  const least = places.includes('0') ? places.length - places.indexOf('0') : 0;
  const padding =
    least > 0 ? duck`repeat('0', ${least} - strlen(${digits}))` : duck`if(${digits} || ${decimals} = '', '0', '')`;
  const shown = [
    duck`if(prefix(${text}, '-'), '-', '')`,
    grouped(site.share(duck`(${padding} || ${digits})`), whole),
    ...(fraction ? [quote('.'), decimals] : []),
  ];
  const width = 1 + whole.length + (fraction ? 1 + fraction.length : 0);
  const aligned = fillMode ? joinSql(shown, ' || ') : duck`lpad(${joinSql(shown, ' || ')}, ${width}, ' ')`;
  const sql = duck`CASE WHEN ${text} IS NOT NULL THEN ${quote(prefix)} || ${aligned} || ${quote(suffix)} END`;
  // PostgreSQL fills the template with `#` for a number that has too many digits.
  return site.exceptWhere(duck`(strlen(${digits}) > ${places.length})`, native(site.type, sql));
};

export const textFormat: Family = {
  scalars: {
    'format(text,any)': format,
    ...entriesFor(['int4', 'int8', 'numeric'], (type) => ({ [`to_char(${type},text)`]: numberToChar })),
  },
};
