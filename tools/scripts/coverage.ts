import { readFileSync, writeFileSync } from 'node:fs';
import { COVERAGE_PAGE, withKernelList } from './kernel-list.js';

writeFileSync(COVERAGE_PAGE, withKernelList(readFileSync(COVERAGE_PAGE, 'utf8')));
