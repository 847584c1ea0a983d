import { expect, test } from 'vitest';
import { FAMILIES } from '../../../kernels/table.js';

test('no two families claim the same entry', () => {
  const keys = Object.values(FAMILIES).flatMap((family) =>
    Object.entries(family).flatMap(([section, entries]) => Object.keys(entries).map((key) => `${section} ${key}`)),
  );
  expect(keys.filter((key, index) => keys.indexOf(key) !== index)).toEqual([]);
});
