import { expect, test } from 'vitest';
import { curedByRefresh } from '../../../insight/advice/statement.js';
import { run } from '../../../insight/history/record.js';
import { REASONS, reason } from '../../../protocol/reasons.js';
import { shape } from '../../../protocol/shape.js';

test('every code is in kebab-case, from which its C symbol follows', () => {
  expect([...REASONS.keys()].filter((code) => !/^[a-z]+(-[a-z]+)*$/.test(code))).toEqual([]);
});

test('the run history opens with a code that no longer exists, though no call may carry one', () => {
  const retired = { code: 'retired', message: 'an earlier release declined' };
  expect(run.parse({ number: 1, at: 0, outcome: 'declined', reason: retired })).toMatchObject({ reason: retired });
  expect(shape.parse({ statement: 'SELECT ?', above: [], rest: retired }).rest).toEqual(retired);
  expect(curedByRefresh(retired)).toBe(false);
  expect(reason.safeParse(retired).success).toBe(false);
});
