import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { z } from 'zod';
import { UsageError } from './errors.js';

export const DEFAULT_PORT = 7438;

export const portNumber: z.ZodType<number, string> = z
  .string()
  .regex(/^\d+$/, 'must be a port number')
  .transform(Number)
  .refine((port) => port >= 1 && port <= 65535, 'must be between 1 and 65535');

const logLevel = z.enum(['debug', 'info', 'warn', 'error'], 'must be debug, info, warn or error');

const environment = z.object({
  DATABASE_URL: z
    .string()
    .regex(/^postgres(ql)?:\/\//, 'must look like postgres://user:password@host:5432/database')
    .optional(),
  SIFT_DATA_DIR: z.string().optional(),
  SIFT_PORT: portNumber.optional(),
  SIFT_LOG_LEVEL: z.string().toLowerCase().pipe(logLevel).default('info'),
  SIFT_REDIS_URL: z
    .string()
    .refine((url) => /^rediss?:\/\/./.test(url) && URL.canParse(url), 'must look like redis://:password@host:6379')
    .optional(),
  XDG_DATA_HOME: z.string().optional(),
});

export interface Config {
  /** Absent where libpq's PG* variables name the database. */
  readonly databaseUrl: string | undefined;
  readonly port: number | undefined;
  readonly dataDir: string;
  readonly redisUrl: string | undefined;
  readonly logLevel: z.infer<typeof logLevel>;
}

export function readConfig(): Config {
  const set = Object.entries(process.env).filter(([, value]) => value !== '');
  const parsed = environment.safeParse(Object.fromEntries(set));
  if (!parsed.success) {
    const problems = parsed.error.issues.map((issue) => `${issue.path.join()} ${issue.message}`);
    throw new UsageError(problems.join('; '), 'Correct or unset it; `sift --help` lists the variables.');
  }
  const { DATABASE_URL, SIFT_DATA_DIR, SIFT_PORT, SIFT_LOG_LEVEL, XDG_DATA_HOME } = parsed.data;
  return {
    databaseUrl: DATABASE_URL,
    port: SIFT_PORT,
    logLevel: SIFT_LOG_LEVEL,
    redisUrl: parsed.data.SIFT_REDIS_URL,
    dataDir: resolve(SIFT_DATA_DIR ?? join(XDG_DATA_HOME ?? join(homedir(), '.local/share'), 'sift')),
  };
}
