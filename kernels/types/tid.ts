// The codec of tid, which is held as a row's address: its block times 65536, plus its offset.
import { cast, duck, type Sql } from '../sql.js';
import { type Codec, directCodec } from './codec.js';

const addresses = directCodec('BIGINT', '(0,1)');

export const tidCodec: Codec = {
  ...addresses,
  decode(text): readonly Sql[] {
    const field = (position: number): Sql => cast(duck`split_part(trim(${text}, '()'), ',', ${position})`, 'BIGINT');
    return [duck`(${field(1)} * 65536 + ${field(2)})`];
  },
  literal(text, type): ReturnType<Codec['literal']> {
    const [block, offset] = text.slice(1, -1).split(',').map(Number);
    return addresses.literal(String(Number(block) * 65_536 + Number(offset)), type);
  },
  print: ({ sql }) => duck`('(' || (${sql} >> 16) || ',' || (${sql} & 65535) || ')')`,
};
