// `npm run generate`: writes every generated file.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { packageRoot } from '../../cli/package.js';
import { GENERATED_FILES } from './generated-files.js';

for (const { path, contents } of GENERATED_FILES) writeFileSync(join(packageRoot, path), contents());
