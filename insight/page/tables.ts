// What a run read of each table: its columns, and a picture of its units.
import { total } from '../../mirror/manifest.js';
import { type FileUnits, misestimate, type ScanRows, type TableReport } from '../../protocol/report.js';
import { formatBytes, formatCount } from '../format.js';
import { badge, legend } from './components.js';
import { type Content, type Html, html } from './html.js';

const MOST_CELLS = 320;
const FLAGGED_ESTIMATE = 4;
const LABELS = { read: 'read', pruned: 'skipped', sidecar: 'answered by a sidecar', unknown: 'not measured' } as const;
type UnitState = keyof typeof LABELS;
const UNIT_STATES = Object.keys(LABELS) as readonly UnitState[];

function unitsOf({ size, units }: FileUnits, state: UnitState): number {
  if (state === 'unknown') return units ? 0 : size;
  return units?.[state] ?? 0;
}

/** Returns a cell for every `scale` units. A cell that stands for several shows the state of the first. */
function cellsOf(strip: readonly FileUnits[], scale: number): readonly UnitState[] {
  const cells: UnitState[] = [];
  let passed = 0;
  for (const file of strip) {
    for (const state of UNIT_STATES) {
      passed += unitsOf(file, state);
      while (cells.length * scale < passed) cells.push(state);
    }
  }
  return cells;
}

function unitsPicture(strip: readonly FileUnits[]): Content {
  if (strip.length === 0)
    return html`<span class="faint">None: all its rows came from PostgreSQL or the delta file.</span>`;
  const scale = Math.ceil(total(strip.map(({ size }) => size)) / MOST_CELLS);
  const entries = UNIT_STATES.flatMap((state) => {
    const units = total(strip.map((file) => unitsOf(file, state)));
    return units > 0 ? [[`unit-${state}`, `${formatCount(units)} ${LABELS[state]}`] as const] : [];
  });
  const cells = cellsOf(strip, scale).map((state) => html`<i class="unit-${state}"></i>`);
  return html`<div class="units" role="img" aria-label="${entries.map(([, label]) => label).join(', ')}">${cells}</div>
    ${legend(entries)}${scale > 1 && html`<span class="faint">A square is ${scale} units.</span>`}`;
}

function scanLine(scan: ScanRows): Html {
  const factor = misestimate(scan) ?? 1;
  const estimate = scan.estimated === undefined ? 'no estimate' : `estimated ${formatCount(scan.estimated)}`;
  return html`<div>${formatCount(scan.actual, 'row')} <span class="faint">· ${estimate}</span>
    ${factor > FLAGGED_ESTIMATE && badge('warn', `${formatCount(Math.round(factor))}× off`)}</div>`;
}

export function tableCard({ name, columns, rows, liveRows, sidecars, strip, bytes, scans = [] }: TableReport): Html {
  const share = bytes && bytes.total > 0 && `${formatBytes(bytes.read)} of ${formatBytes(bytes.total)} read`;
  const facts = [formatCount(rows, 'mirrored row'), formatCount(liveRows, 'live row'), share].filter(Boolean);
  const chips = columns.map((column) => html`<code class="chip">${column}</code>`);
  return html`<section class="card padded">
    <h3><code>${name}</code>${sidecars.map(({ kind }) => badge('good', kind))}<span class="faint">${facts.join(' · ')}</span></h3>
    <dl class="pairs">
      <dt>Columns</dt><dd class="badges">${chips.length > 0 ? chips : html`<span class="faint">None: its rows are only counted.</span>`}</dd>
      ${scans.length > 0 && html`<dt>Scanned</dt><dd>${scans.map(scanLine)}</dd>`}
      <dt>Units</dt><dd>${unitsPicture(strip)}</dd>
    </dl>
  </section>`;
}
