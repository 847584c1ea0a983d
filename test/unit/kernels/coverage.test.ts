import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { packageRoot } from '../../../cli/package.js';
import { COVERAGE_PAGE, withKernelList } from '../../../tools/scripts/kernel-list.js';

const page = readFileSync(COVERAGE_PAGE, 'utf8');
const REASON =
  /(?:new Decline\(|stale\(|\bcode: |sift_decline\(|sift_make_reason\(|SiftReason \w+ = \{)\s*['"]([\w-]+)['"],/g;

test('the list of kernels is current', () => {
  expect(page, 'run `npm run coverage`').toBe(withKernelList(page));
});

test('every reason code is in kebab-case, and explained', () => {
  const files = ['fdw-shim', 'kernels', 'translate', 'mirror', 'sidecars', 'sync', 'server'].flatMap((folder) =>
    readdirSync(join(packageRoot, folder), { recursive: true, encoding: 'utf8' }).map((name) =>
      join(packageRoot, folder, name),
    ),
  );
  const sources = files.filter((file) => /\.(c|ts)$/.test(file)).map((file) => readFileSync(file, 'utf8'));
  const codes = new Set([...sources.join().matchAll(REASON)].map(([, code]) => code));
  expect(codes).toContain('serializable');
  expect([...codes].filter((code) => /[_A-Z]/.test(code ?? ''))).toEqual([]);
  expect([...codes].filter((code) => !page.includes(`\`${code}\``))).toEqual([]);
});
