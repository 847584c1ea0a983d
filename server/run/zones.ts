// Gets a time zone's rules from PostgreSQL. Each run that needs a zone asks again, so that a change of its rules is
// never missed. Only the parsing of the answer is cached.

import { Zone } from '../../kernels/zone.js';
import type { CacheSpec, Caches } from '../../mirror/caches.js';
import type { AskPostgres } from './lookup-runner.js';

const UTC_NAMES = /^(Etc\/)?(UTC|GMT)$/i;

/** Parsed zones, by the text of PostgreSQL's answer. Most of a zone's size is the tables of offsets that it builds. */
const ZONES: CacheSpec<Zone> = { name: 'zones', pool: 'metadata', bytesOf: (_, rules) => 20 * rules.length };

/** Whether the name means UTC, whose rules need not be fetched. */
export function isUtc(name: string): boolean {
  return UTC_NAMES.test(name);
}

/** Fetches the zone of this name, or without one the session's. Undefined if only PostgreSQL can follow the zone. */
export async function fetchZone(
  caches: Caches,
  askPostgres: AskPostgres,
  name: string | undefined,
): Promise<Zone | undefined> {
  const answer = await askPostgres(name === undefined ? { kind: 'sessionZone' } : { kind: 'zone', name }, []);
  const text = new TextDecoder().decode(answer);
  return caches.getOrSet(ZONES, text, () => Zone.parse(text));
}
