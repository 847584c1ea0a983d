import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { Unframer } from '../../sync/spool.js';

test('binary COPY data may be cut anywhere', async () => {
  const row = (value: string) => Buffer.concat([Buffer.from([0, 1, 0, 0, 0, value.length]), Buffer.from(value)]);
  const header = Buffer.concat([Buffer.from('PGCOPY\n\xff\r\n\0', 'latin1'), Buffer.alloc(8)]);
  const data = Buffer.concat([header, row('1,a\n'), row(''), row('2,longer\n'), Buffer.from([255, 255])]);
  for (let size = 1; size <= data.length; size++) {
    const chunks = Array.from({ length: Math.ceil(data.length / size) }, (_, n) =>
      data.subarray(n * size, (n + 1) * size),
    );
    const unframer = new Unframer();
    expect(await text(Readable.from(chunks).pipe(unframer))).toBe('1,a\n2,longer\n');
    expect(unframer.longestValue).toBe(9);
  }
});
