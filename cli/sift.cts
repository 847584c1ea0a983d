#!/usr/bin/env node
// Each running DuckDB query occupies one of libuv's threads. The pool is sized on first use, and loading an ES
// module uses it, so this entry is CommonJS.
process.env.UV_THREADPOOL_SIZE ??= '32';

void import('./main.js').then(({ main }) => main(process.argv));
