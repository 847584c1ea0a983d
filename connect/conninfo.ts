// Reads the two forms of libpq's connection string: a URL, and pairs of keyword=value.
//
// The driver's own parser is not used, because it reads some URLs differently from psql: it has no lists of hosts,
// takes "+" for a space and "#" for the end, and leaves some escapes in the database's name.

/** The parameters make no sense, or ask for something that sift cannot do. No message may quote a password. */
export class ParameterError extends Error {}

export type ParameterPairs = readonly (readonly [keyword: string, value: string])[];

const URL_PARTS =
  /^postgres(?:ql)?:\/\/(?:(?<user>[^@/:]*)(?::(?<password>[^@/]*))?@)?(?<hosts>[^/?]*)(?:\/(?<dbname>[^?]*))?(?:\?(?<query>.*))?$/s;
const HOST_AND_PORT = /^(?:\[(?<ipv6>[^\]]+)\]|(?<name>[^:[@]*))(?::(?<port>\d*))?$/;
const PAIR = /\s*([^\s=]+)\s*=\s*(?:'((?:[^'\\]|\\.)*)'|(?!')((?:[^\s\\]|\\.)*))/gsy;

const ESCAPES = 'in a user name or a password, write @ as %40, / as %2F and % as %25';

function decode(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    throw new ParameterError(`the URL has a bad percent escape; ${ESCAPES}`);
  }
}

function queryPair(text: string): ParameterPairs[number] {
  const [keyword, value, ...extra] = text.split('=').map(decode);
  if (keyword === undefined || value === undefined || extra.length > 0) {
    throw new ParameterError('each parameter of the URL needs exactly one "="; within a value, write it as %3D');
  }
  return keyword === 'ssl' && value === 'true' ? ['sslmode', 'require'] : [keyword, value];
}

function urlPairs({ user, password, hosts = '', dbname, query }: Partial<Record<string, string>>): ParameterPairs {
  const addresses = hosts.split(',').map((text) => {
    const groups = HOST_AND_PORT.exec(text)?.groups;
    if (!groups) throw new ParameterError(`the URL's host or port is malformed; ${ESCAPES}`);
    return { host: groups.ipv6 ?? groups.name, port: groups.port };
  });
  const host = addresses.map((each) => each.host).join();
  const port = addresses.map((each) => each.port).join();
  // A part that is empty counts as absent, so a service or a variable may still supply it.
  const parts = Object.entries({ user, password, host, port, dbname }).flatMap(([keyword, value]) =>
    value ? [[keyword, decode(value)] as const] : [],
  );
  return [...parts, ...(query ? query.replace(/&$/, '').split('&').map(queryPair) : [])];
}

function keywordPairs(text: string): ParameterPairs {
  const matches = [...text.matchAll(PAIR)];
  if (text.slice(matches.reduce((length, [whole]) => length + whole.length, 0)).trim() !== '') {
    throw new ParameterError("the connection string is not all keyword=value; put a value with spaces in 'quotes'");
  }
  return matches.map(([, keyword = '', quoted, bare = '']) => [keyword, (quoted ?? bare).replace(/\\(.)/gs, '$1')]);
}

export function isConnectionString(text: string): boolean {
  return /^(postgres(ql)?:\/\/|\s*\w+\s*=)/.test(text);
}

/** The pairs in the order written, of which the later counts where two have one keyword. Throws a ParameterError. */
export function parseConnectionString(text: string): ParameterPairs {
  const url = URL_PARTS.exec(text)?.groups;
  return url ? urlPairs(url) : keywordPairs(text);
}
