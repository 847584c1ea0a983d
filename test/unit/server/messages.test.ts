import fc from 'fast-check';
import { expect, test } from 'vitest';
import * as wire from '../../../server/wire/messages.js';
import { bind, bytes, damaged, frame } from '../../support/wire.js';

test('messages are read alike wherever the stream is cut, and a bad Bind is a protocol error', async () => {
  const values = fc.array(bytes, { maxLength: 4 });
  const roundTrip = fc.asyncProperty(fc.array(values), fc.integer({ min: 1, max: 50 }), async (calls, step) => {
    const stream = Buffer.concat(calls.map((each) => frame('B', bind(each))));
    async function* chunks() {
      for (let start = 0; start < stream.length; start += step) yield stream.subarray(start, start + step);
    }
    const reader = new wire.MessageReader(chunks());
    for (const each of calls) {
      const message = await reader.read(true, 1000, 60);
      if (bind(each).length > 60) expect(message?.dropped).toBe(true);
      else expect(message && wire.boundValues(message.body)).toEqual(each);
    }
    expect(await reader.read(true, 1000)).toBeUndefined();
  });
  await fc.assert(roundTrip, { seed: 1, numRuns: 200 });

  for (const body of fc.sample(damaged(values.map(bind)), { seed: 1, numRuns: 2000 })) {
    const parse = async () => Buffer.concat(wire.boundValues(body)).length;
    await parse().then(
      (length) => expect(length).toBeLessThan(body.length),
      (error) => expect(error).toBeInstanceOf(wire.ProtocolError),
    );
  }
});
