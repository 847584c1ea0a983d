// The kernel for to_date, with a constant template of a year, a month and a day in digits.
import type { Family, ScalarKernel } from '../../kernel.js';
import { cast, duck, quote } from '../../sql.js';
import { native } from '../../value.js';

const TEMPLATE = /^(YYYY|MM|DD)([-/. ]?)(YYYY|MM|DD)(?:\2(YYYY|MM|DD))?$/i;
const CODES: Readonly<Record<string, string>> = { YYYY: '%Y', MM: '%m', DD: '%d' };

/** PostgreSQL also reads texts that only resemble the template. Those, and the ones that it raises for, go by lookup. */
const toDate: ScalarKernel = (site, value, { constant }) => {
  const [, first, separator = '', ...others] = TEMPLATE.exec(constant ?? '') ?? [];
  const given = [first, ...others].filter((field) => field !== undefined);
  const fields = given.map((field) => field.toUpperCase());
  const isOneCase = given.every((field) => field === field.toUpperCase() || field === field.toLowerCase());
  const isWhole = fields.includes('YYYY') && fields.includes('MM') && new Set(fields).size === fields.length;
  if (!isOneCase || !isWhole) return undefined;
  const text = site.share(value.sql);
  const codes = quote(fields.map((field) => CODES[field]).join(separator));
  const parsed = site.share(duck`try_strptime(${text}, ${codes})`);
  // Only a text that is written just as the template would write its date is certain.
  const isCertain = duck`${parsed} BETWEEN TIMESTAMP '0001-01-01' AND TIMESTAMP '9999-12-31' AND strftime(${parsed}, ${codes}) = ${text}`;
  return site.exceptWhere(
    duck`(${text} IS NOT NULL AND (${isCertain}) IS NOT TRUE)`,
    native(site.type, cast(parsed, 'DATE')),
  );
};

export const datetimeParse: Family = { scalars: { 'to_date(text,text)': toDate } };
