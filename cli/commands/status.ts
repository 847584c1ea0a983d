import { listSidecars, type SidecarStatus } from '../../sync/sidecar-status.js';
import type { MirrorStatus } from '../../sync/status.js';
import { examine } from '../checks/examine.js';
import { formatFinding, needsAttention } from '../checks/finding.js';
import { readConfig } from '../config.js';
import { readSetup } from '../connection.js';
import { formatBytes, formatCount, formatTable } from '../format.js';

export interface StatusOptions {
  readonly json?: boolean;
  readonly check?: boolean;
}

export async function status({ json = false, check = false }: StatusOptions): Promise<void> {
  const config = readConfig();
  // A monitor gets JSON whatever is wrong.
  const setup = json ? undefined : await readSetup(config);
  const { findings, mirrors } = await examine(config);
  const ok = !needsAttention(findings);
  if (!mirrors || (check && !ok)) process.exitCode = 1;
  const { dataDir } = config;
  if (json) return console.log(JSON.stringify({ ok, dataDir, mirrors: mirrors ?? [], findings }, null, 2));

  const server = findings.find((finding) => finding.check === 'server');
  if (server) console.log(`Server: ${server.message}`);
  console.log(`Data directory: ${dataDir}\n`);
  if (mirrors) printMirrors(mirrors);
  if (mirrors && setup) printSidecars(await listSidecars(setup.target));
  const problems = findings.filter(({ level }) => level === 'problem');
  if (!ok) console.log(`\n${problems.map(formatFinding).join('\n')}`);
}

function printMirrors(mirrors: readonly MirrorStatus[]): void {
  if (mirrors.length === 0) {
    console.log('No table is mirrored yet. Run `sift add --all`.');
    return;
  }
  console.log(formatTable([['Table', 'Rows', 'Size', 'Log', 'Written', 'State'], ...mirrors.map(rowOf)]));
}

function printSidecars(sidecars: readonly SidecarStatus[]): void {
  if (sidecars.length === 0) return;
  console.log(`\n${formatTable([['Table', 'Sidecar', 'Rows', 'Size', 'For'], ...sidecars.map(sidecarRow)])}`);
}

function sidecarRow({ mirror, kind, rows, bytes, origin, problem }: SidecarStatus): string[] {
  return [
    mirror,
    kind,
    formatCount(rows),
    formatBytes(bytes),
    problem ? `${origin}: not built, because ${problem}` : origin,
  ];
}

function rowOf({ name, rows, bytes, logLength, refreshedAt, problem }: MirrorStatus): string[] {
  const written = refreshedAt?.toISOString().replace(/\.\d+/, '') ?? 'never';
  return [name, formatCount(rows), formatBytes(bytes), formatCount(logLength), written, problem ?? 'ok'];
}
