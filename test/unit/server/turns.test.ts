import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { Turns } from '../../../server/turns.js';

/** How many of three calls have begun after each turn. A connection arrives in each of the first `connections`. */
async function begunByTurn(count: number, connections: number) {
  const turns = new Turns();
  const begun: number[] = [];
  for (const call of [0, 1, 2]) void turns.take().then(() => begun.push(call));
  const counts = [];
  for (let turn = 0; turn < count; turn++) {
    if (turn < connections) turns.noteConnection();
    await nextTurn();
    counts.push(begun.length);
  }
  expect(begun).toEqual([...begun.keys()]);
  return counts;
}

test('one call begins in each turn', async () => {
  expect(await begunByTurn(4, 0)).toEqual([1, 2, 3, 3]);
});

test('new connections go first, but not for ever', async () => {
  expect(await begunByTurn(5, 2)).toEqual([0, 0, 1, 2, 3]);
  expect((await begunByTurn(66, 66)).slice(-3)).toEqual([0, 1, 1]);
});
