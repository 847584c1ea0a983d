import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { packageRoot } from '../../cli/package.js';
import { GENERATED_FILES } from '../../tools/scripts/generated-files.js';

test.each(GENERATED_FILES)('$path is current', ({ path, contents }) => {
  expect(readFileSync(join(packageRoot, path), 'utf8'), 'run `npm run generate`').toBe(contents());
});
