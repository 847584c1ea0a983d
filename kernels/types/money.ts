// The codec of money, which is held as a count of the currency's smallest unit. Its canonical text is the C locale's,
// such as -$1,234.50.
import { cast, duck, quote } from '../sql.js';
import { native } from '../value.js';
import { type Codec, directCodec } from './codec.js';

export const moneyCodec: Codec = {
  ...directCodec('BIGINT', '$1.00'),
  decode: (text) => [cast(duck`replace(replace(replace(${text}, '$', ''), ',', ''), '.', '')`, 'BIGINT')],
  literal: (text, type) => native(type, cast(quote(text.replace(/[$,.]/g, '')), 'BIGINT')),
  print: (value) => cast(duck`${cast(value.sql, 'DECIMAL(19,0)')} * 0.01`, 'VARCHAR'),
};
