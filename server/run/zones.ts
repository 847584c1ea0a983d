// PostgreSQL is asked for a zone in each run that needs it, so a change of its rules is never missed.

import { Zone } from '../../kernels/zone.js';
import type { CacheSpec, Caches } from '../../mirror/caches.js';
import type { AskPostgres } from './lookup-runner.js';

const UTC_NAMES = /^(Etc\/)?(UTC|GMT)$/i;

/** By the text of PostgreSQL's answer. A zone builds its tables of offsets once, and those take most of its room. */
const ZONES: CacheSpec<Zone> = { name: 'zones', pool: 'metadata', bytesOf: (_, rules) => 20 * rules.length };

export function isUtc(name: string): boolean {
  return UTC_NAMES.test(name);
}

export async function fetchZone(
  caches: Caches,
  askPostgres: AskPostgres,
  name: string | undefined,
): Promise<Zone | undefined> {
  const answer = await askPostgres(name === undefined ? { kind: 'sessionZone' } : { kind: 'zone', name }, []);
  const text = new TextDecoder().decode(answer);
  return caches.getOrSet(ZONES, text, () => Zone.parse(text));
}
