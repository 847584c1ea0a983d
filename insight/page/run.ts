// The view of one run: its time, its plan, and what it read.
import { formatCount, formatMs } from '../format.js';
import { type AnsweredRun, type Run, type ShapeRecord, usedSameSidecars } from '../history/record.js';
import {
  anomalyNotice,
  answeredBy,
  badge,
  notice,
  statement,
  timeBar,
  timeLegend,
  type View,
  type WaysOut,
  when,
} from './components.js';
import { graphOf } from './graph.js';
import { type Content, type Html, html } from './html.js';
import { partOf } from './shapes.js';
import { stepsOf } from './steps.js';
import { tableCard } from './tables.js';

function planOf({ id, shape, profiled }: ShapeRecord, run: AnsweredRun): Content {
  const shown = run.report.operators ? run : profiled;
  const why = run.report.cached ? 'This run came from the result cache.' : 'This run was not profiled.';
  if (!shown) return notice('quiet', html`${why} A run under <code>EXPLAIN ANALYZE</code> always is.`);
  const borrowed = html`${why} These are the plan and figures of
    <a href="shapes/${id}/runs/${shown.number}">run ${formatCount(shown.number)}</a>, ${when(shown.at)}.`;
  const rest = shape.rest && notice('postgres', html`<strong>partly in PostgreSQL</strong> ${shape.rest.message}.`);
  return html`${rest}${shown !== run && notice('quiet', borrowed)}${graphOf(stepsOf(shown.report, shape.above))}`;
}

/**
 * Only a profiled run knows which units were skipped. Another run borrows its figures if both used the same sidecars.
 */
function tablesOf({ profiled }: ShapeRecord, { report }: AnsweredRun): Html {
  const borrows = profiled && report.tables.some(({ units }) => !units) && usedSameSidecars(profiled.report, report);
  return html`<h2>Tables ${borrows && badge('quiet', `as in run ${formatCount(profiled.number)}`)}
    <small>A unit is 256 heap pages. DuckDB tells how many of each file it read, but not which.</small></h2>
    ${(borrows ? profiled.report : report).tables.map(tableCard)}`;
}

function answeredRunDetails(record: ShapeRecord, run: AnsweredRun): Html {
  const { time, rows } = run.report;
  return html`<h2>${formatCount(rows, 'row')} in ${formatMs(run.ms)} ${timeLegend(time)}</h2>
    <div class="tall">${timeBar(time, run.ms)}</div>
    <h2>Plan <small>Rows flow upward. An operator's time is its own, summed over all threads.</small></h2>
    ${planOf(record, run)}
    ${tablesOf(record, run)}`;
}

function runDetails(record: ShapeRecord, run: Run, waysOut: WaysOut): Html {
  if (run.outcome === 'answered') return answeredRunDetails(record, run);
  if (run.outcome === 'cancelled') return notice('quiet', `PostgreSQL cancelled it after ${formatMs(run.ms)}.`);
  return anomalyNotice({ kind: run.outcome, reason: run.reason }, waysOut);
}

export function runView(record: ShapeRecord, run: Run, waysOut: WaysOut): View {
  const title = `Run ${formatCount(run.number)}`;
  const body = html`<p class="crumbs"><a href=".">Queries</a> / <a href="shapes/${record.id}">Shape ${record.id}</a> /</p>
    <h1>${title} ${answeredBy(run)}${partOf(record)}<small>${when(run.at)}</small></h1>
    <pre class="card">${statement(record.shape.statement, true)}</pre>
    ${runDetails(record, run, waysOut)}`;
  return { title, section: 'Queries', body };
}
