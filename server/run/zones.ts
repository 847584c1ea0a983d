// PostgreSQL is asked for a zone in each run that needs it, so a change of its rules is never missed.
import { LRUCache } from 'lru-cache';
import { Zone } from '../../kernels/zone.js';
import type { AskPostgres } from './lookup-runner.js';

const UTC_NAMES = /^(Etc\/)?(UTC|GMT)$/i;

/** By the text of the answer, to keep the tables that a zone builds. */
const PARSED: LRUCache<string, Zone> = new LRUCache({ max: 128 });

export function isUtc(name: string): boolean {
  return UTC_NAMES.test(name);
}

export async function fetchZone(askPostgres: AskPostgres, name: string | undefined): Promise<Zone | undefined> {
  const answer = await askPostgres(name === undefined ? { kind: 'sessionZone' } : { kind: 'zone', name }, []);
  const text = new TextDecoder().decode(answer);
  const zone = PARSED.get(text) ?? Zone.parse(text);
  PARSED.set(text, zone);
  return zone;
}
