// libpq's connection parameters. Each comes from the connection string, or else from the service, or else from its
// environment variable. One that would change where or how safely psql connects is either honoured or refused.
import { userInfo } from 'node:os';
import { z } from 'zod';
import { ParameterError, type ParameterPairs, parseConnectionString } from './conninfo.js';
import { debianClusterChoice, defaultSocketFolder, readService } from './files.js';

const DEFAULT_PORT = 5432;

const VARIABLES: Readonly<Record<string, string>> = {
  PGHOST: 'host',
  PGHOSTADDR: 'hostaddr',
  PGPORT: 'port',
  PGDATABASE: 'dbname',
  PGUSER: 'user',
  PGPASSWORD: 'password',
  PGPASSFILE: 'passfile',
  PGOPTIONS: 'options',
  PGAPPNAME: 'application_name',
  PGCONNECT_TIMEOUT: 'connect_timeout',
  PGTARGETSESSIONATTRS: 'target_session_attrs',
  PGCHANNELBINDING: 'channel_binding',
  PGSSLMODE: 'sslmode',
  PGSSLCERT: 'sslcert',
  PGSSLKEY: 'sslkey',
  PGSSLROOTCERT: 'sslrootcert',
  PGSSLCRL: 'sslcrl',
  PGSSLCRLDIR: 'sslcrldir',
  PGSSLSNI: 'sslsni',
  PGSSLMINPROTOCOLVERSION: 'ssl_min_protocol_version',
  PGSSLMAXPROTOCOLVERSION: 'ssl_max_protocol_version',
  PGGSSENCMODE: 'gssencmode',
  PGREQUIREPEER: 'requirepeer',
};

/** These affect neither which server is reached nor how safely. sift always speaks UTF-8. */
const IGNORED: ReadonlySet<string> = new Set([
  'client_encoding',
  'fallback_application_name',
  'gsslib',
  'keepalives_count',
  'keepalives_interval',
  'krbsrvname',
  'sslcompression',
  'tcp_user_timeout',
]);

function oneOf<const Values extends readonly string[]>(...values: Values): z.ZodEnum<{ [V in Values[number]]: V }> {
  return z.enum(values, `must be one of ${values.join(', ')}`);
}

const text = z.string().optional();
const list = z.string().transform((items) => items.split(','));
const integer = z
  .string()
  .regex(/^\s*[-+]?\d+\s*$/, 'must be a whole number')
  .transform(Number);
const port = integer.refine((number) => number >= 1 && number <= 65535, 'must be between 1 and 65535');
const tlsVersion = oneOf('TLSv1', 'TLSv1.1', 'TLSv1.2', 'TLSv1.3').optional();
const UNSUPPORTED = 'asks for something that sift cannot do';

const schema = z.strictObject(
  {
    service: text,
    host: list.optional(),
    hostaddr: list.optional(),
    port: list
      .transform((items) => items.map((item) => item || String(DEFAULT_PORT)))
      .pipe(z.array(port))
      .optional(),
    dbname: text,
    user: text,
    password: text,
    passfile: text,
    options: text,
    application_name: z.string().default('sift'),
    // psql would wait for ever, but a job must not.
    connect_timeout: integer.default(10),
    keepalives: integer.default(1),
    keepalives_idle: integer.default(0),
    target_session_attrs: oneOf('any', 'read-write', 'read-only', 'primary', 'standby', 'prefer-standby').default(
      'any',
    ),
    channel_binding: oneOf('disable', 'prefer', 'require').default('prefer'),
    sslmode: oneOf('disable', 'allow', 'prefer', 'require', 'verify-ca', 'verify-full').optional(),
    sslcert: text,
    sslkey: text,
    sslpassword: text,
    sslrootcert: text,
    sslcrl: text,
    sslcrldir: text,
    ssl_min_protocol_version: tlsVersion,
    ssl_max_protocol_version: tlsVersion,
    sslsni: z.literal('1', UNSUPPORTED).optional(),
    gssencmode: z.enum(['disable', 'prefer'], UNSUPPORTED).optional(),
    replication: z.enum(['0', 'off', 'false', 'no'], UNSUPPORTED).optional(),
    requirepeer: z.undefined(UNSUPPORTED).optional(),
  },
  {
    error: (issue) =>
      issue.code === 'unrecognized_keys'
        ? `${issue.keys.join(', ')}: PostgreSQL 15's psql has no such parameter`
        : undefined,
  },
);
type Given = z.infer<typeof schema>;

/** One of the servers to try. */
export interface Host {
  /** The name that the server's certificate must have, and under which the password file is searched. */
  readonly name: string;
  /** A host name, an IP address, or the folder of a Unix socket. */
  readonly address: string;
  readonly port: number;
}

export interface ConnectionParameters extends Omit<Given, 'host' | 'hostaddr' | 'port'> {
  readonly hosts: readonly Host[];
  readonly user: string;
  readonly dbname: string;
  readonly sslmode: NonNullable<Given['sslmode']>;
}

function hostsOf({ host, hostaddr, port: ports = [DEFAULT_PORT] }: Given): readonly Host[] {
  const count = (hostaddr ?? host)?.length ?? 1;
  if ((host?.length ?? count) !== count || ![1, count].includes(ports.length)) {
    throw new ParameterError('the lists in host, hostaddr and port are not of one length');
  }
  return Array.from({ length: count }, (_, index) => {
    const address = hostaddr?.[index] || host?.[index] || defaultSocketFolder();
    if (address.startsWith('@')) throw new ParameterError('sift cannot connect to an abstract Unix socket');
    return { name: host?.[index] || address, address, port: ports[index] ?? ports[0] ?? DEFAULT_PORT };
  });
}

/** `requiressl` is the old spelling of two of the modes. */
function modernised([keyword, value]: ParameterPairs[number]): ParameterPairs[number] {
  return keyword === 'requiressl' ? ['sslmode', value.startsWith('1') ? 'require' : 'prefer'] : [keyword, value];
}

/**
 * The pairs of the variables, then of the service, then of the connection string, so that a later one overrides an
 * earlier.
 */
function gatherPairs(connectionString: string): ParameterPairs {
  const { env } = process;
  const written = parseConnectionString(connectionString).map(modernised);
  const service = new Map(written).get('service') ?? env.PGSERVICE;
  const fromVariables = Object.entries(VARIABLES).map(([name, keyword]) => [keyword, env[name]] as const);
  return [
    ...(env.PGREQUIRESSL?.startsWith('1') ? [['sslmode', 'require'] as const] : []),
    ...fromVariables.flatMap(([keyword, value]) => (value ? [[keyword, value] as const] : [])),
    ...(service ? readService(service) : []),
    ...written,
  ];
}

/** Reads the environment and the service files as they are now. Throws a ParameterError for what sift cannot honour. */
export function resolveParameters(connectionString = ''): ConnectionParameters {
  // An empty value hides those of weaker sources, and then stands for the default.
  const pairs = [...new Map(gatherPairs(connectionString))].filter(([key, value]) => value !== '' && !IGNORED.has(key));
  const parsed = schema.safeParse(Object.fromEntries(pairs));
  if (!parsed.success) {
    const problems = parsed.error.issues.map(({ path, message }) => [...path.slice(0, 1), message].join(' '));
    throw new ParameterError(problems.join('; '));
  }
  const given = parsed.data;
  const choice = given.port && given.dbname && (given.host ?? given.hostaddr) ? undefined : debianClusterChoice();
  if (choice) {
    throw new ParameterError(`sift does not read ${choice}, as Debian's psql does; name the host, port and database`);
  }
  const user = given.user ?? userInfo().username;
  const trustsSystem = given.sslrootcert === 'system';
  const sslmode = given.sslmode ?? (trustsSystem ? 'verify-full' : 'prefer');
  if (trustsSystem && sslmode !== 'verify-full')
    throw new ParameterError('sslrootcert=system needs sslmode=verify-full');
  return { ...given, hosts: hostsOf(given), user, dbname: given.dbname ?? user, sslmode };
}
