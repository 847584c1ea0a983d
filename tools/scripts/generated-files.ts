// The files that follow from tables in the TypeScript. They are committed, because `sift install` builds the extension
// without Node's tools. `npm run generate` writes them, and a unit test fails while one is stale.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { packageRoot } from '../../cli/package.js';
import { kernelList } from './kernel-list.js';
import { withGeneratedBlocks } from './markdown.js';
import { optionChecks } from './option-checks.js';
import { reasonListHeader, reasonTable, reasonView } from './reason-lists.js';

export interface GeneratedFile {
  /** From the root of the package. */
  readonly path: string;
  readonly contents: () => string;
}

function coveragePage(): string {
  return withGeneratedBlocks(readFileSync(join(packageRoot, 'docs/coverage.md'), 'utf8'), {
    'query reasons': reasonTable('query'),
    'cost reasons': reasonTable('cost'),
    'moment reasons': reasonTable('moment'),
    kernels: kernelList(),
  });
}

export const GENERATED_FILES: readonly GeneratedFile[] = [
  { path: 'docs/coverage.md', contents: coveragePage },
  { path: 'fdw-shim/reason_list.h', contents: reasonListHeader },
  { path: 'sql/43-options.sql', contents: optionChecks },
  { path: 'sql/54-reason-codes.sql', contents: reasonView },
];
