// The package's entry point reads only the file that PGPASSFILE names, while a connection string may name another.
declare module 'pgpass/lib/helper.js' {
  import type { Readable } from 'node:stream';

  export function getPassword(
    login: { host: string; port: number; database: string; user: string },
    lines: Readable,
    found: (password: string | undefined) => void,
  ): void;
}
