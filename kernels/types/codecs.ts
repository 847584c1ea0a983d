// Finds the codec of a type.
import type { PgType } from '../../protocol/type.js';
import { arrayCodec } from './array.js';
import { citextCodec } from './citext.js';
import { type Codec, directCodec, type KeyNeed } from './codec.js';
import { dateCodec, timestampCodec, timestamptzCodec } from './datetime.js';
import { floatCodec } from './float.js';
import { intervalCodec } from './interval.js';
import { jsonbCodec } from './jsonb.js';
import { moneyCodec } from './money.js';
import { numericCodec } from './numeric.js';
import { rangeCodec } from './range.js';
import { charCodec, textCodec } from './text.js';
import { tidCodec } from './tid.js';

const CODECS: ReadonlyMap<string, Codec> = new Map<string, Codec>([
  ['bool', directCodec('BOOLEAN', 't')],
  ['int2', directCodec('SMALLINT')],
  ['int4', directCodec('INTEGER')],
  ['int8', directCodec('BIGINT')],
  ['float4', floatCodec('FLOAT')],
  ['float8', floatCodec('DOUBLE')],
  ['uuid', directCodec('UUID', '00000000-0000-0000-0000-000000000000')],
  ['tid', tidCodec],
  ['numeric', numericCodec],
  ['money', moneyCodec],
  ['text', textCodec],
  ['varchar', textCodec],
  ['name', textCodec],
  ['citext', citextCodec],
  ['bpchar', charCodec],
  ['jsonb', jsonbCodec],
  ['date', dateCodec],
  ['timestamp', timestampCodec],
  ['timestamptz', timestamptzCodec],
  ['time', directCodec('TIME', '00:00:00')],
  ['interval', intervalCodec],
  ['int4range', rangeCodec(directCodec('INTEGER'))],
  ['int8range', rangeCodec(directCodec('BIGINT'))],
  ['daterange', rangeCodec(dateCodec)],
  ['tsrange', rangeCodec(timestampCodec)],
  ['tstzrange', rangeCodec(timestamptzCodec)],
]);

/** Undefined for a type that is only ever held as text. */
export function codecOf(type: PgType): Codec | undefined {
  return type.element ? arrayCodec(type) : CODECS.get(type.name);
}

const ORDERED_AS_TEXT: ReadonlySet<string> = new Set(['bytea', 'macaddr', 'macaddr8', 'bit', 'varbit']);
const EQUAL_AS_TEXT: ReadonlySet<string> = new Set([...ORDERED_AS_TEXT, 'inet', 'cidr', 'oid', 'regclass']);

/** Whether comparing the canonical text of a type with no codec gives PostgreSQL's answer. */
export function comparesAsText(type: PgType, need: KeyNeed): boolean {
  return need === 'order' ? ORDERED_AS_TEXT.has(type.name) : type.enum === true || EQUAL_AS_TEXT.has(type.name);
}
