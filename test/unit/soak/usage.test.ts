import { expect, test } from 'vitest';
import { trend } from '../../integration/soak/usage.js';

test('steady growth is not level, and growth that ends is', () => {
  const growing = Array.from({ length: 100 }, (_, second) => 200 + 2 * second);
  expect(trend(growing, 5).level).toBe(false);
  expect(
    trend(
      growing.map((bytes) => Math.min(bytes, 300)),
      5,
    ).level,
  ).toBe(true);
});
