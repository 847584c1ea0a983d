import { Readable } from 'node:stream';
import { expect, test } from 'vitest';
import { unframe } from '../../../sync/refresh/spool.js';

test('binary COPY data may be cut anywhere', async () => {
  const row = (value: string) => Buffer.concat([Buffer.from([0, 1, 0, 0, 0, value.length]), Buffer.from(value)]);
  const header = Buffer.concat([Buffer.from('PGCOPY\n\xff\r\n\0', 'latin1'), Buffer.alloc(8)]);
  const data = Buffer.concat([header, row('1,a\n'), row(''), row('2,longer\n'), Buffer.from([255, 255])]);
  for (let size = 1; size <= data.length; size++) {
    const chunks = Array.from({ length: Math.ceil(data.length / size) }, (_, n) =>
      data.subarray(n * size, (n + 1) * size),
    );
    const values: { length: number; text: string }[] = [];
    await unframe(Readable.from(chunks), {
      begin: (length) => values.push({ length, text: '' }),
      write: (piece) => Object.assign(values.at(-1) ?? {}, { text: `${values.at(-1)?.text}${piece}` }),
    });
    expect(values).toEqual(['1,a\n', '', '2,longer\n'].map((text) => ({ length: text.length, text })));
  }
});
