import { vi } from 'vitest';
import { THRESHOLDS, type Thresholds } from '../../../cli/checks/diagnosis.js';
import { examine } from '../../../cli/checks/examine.js';
import { readConfig } from '../../../cli/config.js';
import type { Database } from '../../../tools/sandbox/database.js';

/** What `sift doctor` finds, in this process: `level: message => fix` lines by check. */
export async function diagnose(db: Pick<Database, 'url' | 'dataDir'>, thresholds: Partial<Thresholds> = {}) {
  vi.stubEnv('DATABASE_URL', db.url);
  vi.stubEnv('SIFT_DATA_DIR', db.dataDir);
  const config = readConfig();
  vi.unstubAllEnvs();
  const lines: Record<string, string> = {};
  for (const finding of (await examine(config, { ...THRESHOLDS, freeBytes: 0, ...thresholds })).findings) {
    const { check, level, message } = finding;
    lines[check] = `${lines[check] ?? ''}${level}: ${message}${finding.level === 'ok' ? '' : ` => ${finding.fix}`}\n`;
  }
  return lines;
}
