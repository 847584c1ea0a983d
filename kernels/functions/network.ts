// Kernels for inet, which is held as its text. IPv4 addresses are compared here, and a pair of IPv6 ones by lookup.
import type { CallSite, Family, ScalarKernel } from '../kernel.js';
import { cast, duck, EMPTY, joinSql, quote, type Sql } from '../sql.js';
import { native, type Value } from '../value.js';

const IPV4_BITS = 32;
const IPV6_BITS = 128;

function isIpv6(text: Sql): Sql {
  return duck`contains(${text}, ':')`;
}

function host(text: Sql): Sql {
  return duck`split_part(${text}, '/', 1)`;
}

/** The text has no length where that is the whole address. */
function maskLength(text: Sql): Sql {
  const whole = duck`CASE WHEN ${isIpv6(text)} THEN ${IPV6_BITS} WHEN ${text} IS NOT NULL THEN ${IPV4_BITS} END`;
  return duck`if(contains(${text}, '/'), ${cast(duck`split_part(${text}, '/', 2)`, 'INTEGER')}, ${whole})`;
}

/** An IPv4 address as a number. It is NULL for an IPv6 one, which DuckDB may meet while it folds constants. */
function ipv4Number(text: Sql): Sql {
  const octets = [1, 2, 3, 4].map(
    (place) => duck`TRY_CAST(split_part(${host(text)}, '.', ${place}) AS BIGINT) * ${256 ** (4 - place)}`,
  );
  return duck`(${joinSql(octets, ' + ')})`;
}

/** The whole octets that all addresses of a constant IPv4 network start with, such as `10.` for `10.64.0.0/10`. */
function sharedStart({ constant }: Value): string {
  const [, address = '', length = IPV4_BITS] = /^([\d.]+)(?:\/(\d+))?$/.exec(constant ?? '') ?? [];
  const octets = address ? address.split('.').slice(0, Math.min(Number(length) >> 3, 3)) : [];
  return octets.map((octet) => `${octet}.`).join('');
}

/** Whether two networks agree in their first `bits` bits, and `test` holds. `start` is a quick way to rule most rows out. */
function agreeing(site: CallSite, [a, b]: readonly [Sql, Sql], bits: Sql, test: Sql, start = ''): Value | undefined {
  const elsewhere = start ? duck`WHEN NOT prefix(${b}, ${quote(start)}) THEN false` : EMPTY;
  const sql = duck`CASE WHEN ${a} IS NULL OR ${b} IS NULL THEN NULL ${elsewhere} WHEN ${isIpv6(a)} OR ${isIpv6(b)} THEN false
    ELSE ${test} AND xor(${ipv4Number(a)}, ${ipv4Number(b)}) >> greatest(${IPV4_BITS} - ${bits}, 0) = 0 END`;
  return start
    ? native(site.type, sql)
    : site.exceptWhere(duck`(${isIpv6(a)} AND ${isIpv6(b)})`, native(site.type, sql));
}

function containing(operator: '<' | '<='): ScalarKernel {
  return (site, outer, inner) => {
    const [a, b] = [site.share(outer.sql), site.share(inner.sql)];
    return agreeing(
      site,
      [a, b],
      maskLength(a),
      duck`${maskLength(a)} ${operator} ${maskLength(b)}`,
      sharedStart(outer),
    );
  };
}

const overlapping: ScalarKernel = (site, first, second) => {
  const [a, b] = [site.share(first.sql), site.share(second.sql)];
  return agreeing(site, [a, b], duck`least(${maskLength(a)}, ${maskLength(b)})`, duck`true`);
};

function reading(toSql: (text: Sql) => Sql): ScalarKernel {
  return (site, address) => native(site.type, toSql(site.share(address.sql)));
}

/** A cidr as an inet, whose text leaves out a length that covers the whole address. */
export function cidrAsInet(text: Sql): Sql {
  return duck`if(suffix(${text}, if(${isIpv6(text)}, '/128', '/32')), ${host(text)}, ${text})`;
}

export const network: Family = {
  scalars: {
    'network_sup(inet,inet)': containing('<'),
    'network_supeq(inet,inet)': containing('<='),
    'network_sub(inet,inet)': (site, inner, outer) => containing('<')(site, outer, inner),
    'network_subeq(inet,inet)': (site, inner, outer) => containing('<=')(site, outer, inner),
    'network_overlap(inet,inet)': overlapping,
    'host(inet)': reading(host),
    'masklen(inet)': reading(maskLength),
    'family(inet)': reading((text) => duck`(4 + 2 * ${cast(isIpv6(text), 'INTEGER')})`),
    'text(inet)': reading((text) => duck`(${host(text)} || '/' || ${maskLength(text)})`),
  },
};
