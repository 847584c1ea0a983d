// Messages of the wire protocol, sound and damaged.
import fc from 'fast-check';

export const int32 = (value: number) => Buffer.from(new Int32Array([value]).buffer).reverse();
export const bytes = fc.uint8Array({ maxLength: 40 }).map((array) => Buffer.from(array));
export const frame = (type: string, body: Buffer) => Buffer.concat([Buffer.from(type), int32(body.length + 4), body]);
export const bind = (values: readonly Buffer[]) =>
  Buffer.concat([
    Buffer.from([0, 0, 0, 0, 0, values.length]),
    ...values.flatMap((value) => [int32(value.length), value]),
  ]);
export const damaged = (sound: fc.Arbitrary<Buffer>) =>
  fc
    .tuple(sound, fc.array(fc.tuple(fc.nat(), fc.nat(255)), { maxLength: 2 }), fc.option(fc.nat(60), { freq: 2 }))
    .map(([original, changes, length]) => {
      const copy = Buffer.from(original);
      for (const [position, byte] of changes) copy[position % copy.length] = byte;
      return copy.subarray(0, length ?? undefined);
    });
