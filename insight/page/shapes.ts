// The list of query shapes, and one shape with its runs.
import type { Finding } from '../../protocol/advice.js';
import { formatCount, formatMs } from '../format.js';
import { anomaliesOf, median } from '../history/anomalies.js';
import { type Run, runCount, type ShapeRecord } from '../history/record.js';
import { adviceCards } from './advice.js';
import {
  anomalyNotice,
  answeredBy,
  badge,
  bar,
  describeAnomaly,
  figures,
  notice,
  statement,
  table,
  timeBar,
  timeLegend,
  type View,
  type WaysOut,
  when,
} from './components.js';
import { type Content, type Html, html } from './html.js';

const UNKNOWN: Html = html`<span class="faint" title="sift does not time the normal plan">–</span>`;

function typicalTime({ runs }: ShapeRecord): Content {
  const ms = median(runs.flatMap((run) => (run.outcome === 'answered' ? run.ms : [])));
  return ms === undefined ? UNKNOWN : formatMs(ms);
}

function totalTime({ totalMs }: ShapeRecord): Content {
  return totalMs > 0 ? formatMs(totalMs) : UNKNOWN;
}

export function partOf({ shape: { part } }: ShapeRecord): Content {
  return part && badge('quiet', `fragment ${part.number} of ${part.of}`);
}

function shapeRow(record: ShapeRecord, mostMs: number): readonly Content[] {
  const last = record.runs.at(-1);
  const flags = anomaliesOf(record)
    .map(describeAnomaly)
    .map(({ tone, label }) => badge(tone, label));
  return [
    html`<a class="shape" href="shapes/${record.id}">${statement(record.shape.statement)}</a>
      <div class="badges">${last && answeredBy(last)}${partOf(record)}${flags}</div>`,
    html`${totalTime(record)}${record.totalMs > 0 && bar([[record.totalMs, 'time-duckdb', 'Total time']], mostMs)}`,
    formatCount(runCount(record)),
    typicalTime(record),
    last && when(last.at),
  ];
}

export function shapesView(records: readonly ShapeRecord[]): View {
  const rows = records.map((record) => shapeRow(record, records[0]?.totalMs ?? 0));
  const nothing = html`No query has been offered to sift yet. Run one on a mirrored table after
    <code>SET sift.transparent = on</code>, and load this page again.`;
  const body = html`<h1>Queries</h1>
    <p class="lead">By their total time in sift. Queries that differ only in their values share a shape, and no value is kept.</p>
    ${rows.length > 0 ? table(['Shape', '#Total time', '#Runs', '#Median', '#Last run'], rows) : notice('quiet', nothing)}`;
  return { title: 'Queries', section: 'Queries', body };
}

function runRow({ id }: ShapeRecord, run: Run, mostMs: number): readonly Content[] {
  const report = run.outcome === 'answered' ? run.report : undefined;
  const why =
    'reason' in run && html`${badge('warn', run.reason.code)} <span class="faint">${run.reason.message}</span>`;
  return [
    html`<a href="shapes/${id}/runs/${run.number}">Run&nbsp;${formatCount(run.number)}</a>`,
    when(run.at),
    html`<div class="badges">${answeredBy(run)}${report?.operators && badge('quiet', 'profiled')}</div>`,
    report && formatCount(report.rows),
    report && 'ms' in run ? formatMs(run.ms) : UNKNOWN,
    html`<div class="wide">${report ? timeBar(report.time, mostMs) : why}</div>`,
  ];
}

export function shapeView(record: ShapeRecord, waysOut: WaysOut, advice: readonly Finding[]): View {
  const { id, shape, counts, runs, profiled } = record;
  const mostMs = Math.max(0, ...runs.map((run) => (run.outcome === 'answered' ? run.ms : 0)));
  // One query cannot show that a sidecar is unused.
  const cards = adviceCards(advice.filter(({ check }) => check !== 'unused'));
  const rows = runs.toReversed().map((run) => runRow(record, run, mostMs));
  const body = html`<p class="crumbs"><a href=".">Queries</a> /</p>
    <h1>Shape ${id} ${partOf(record)}${profiled && html`<a class="button" href="shapes/${id}/runs/${profiled.number}">Latest plan</a>`}</h1>
    <pre class="card">${statement(shape.statement, true)}</pre>
    ${anomaliesOf(record).map((anomaly) => anomalyNotice(anomaly, waysOut))}
    ${figures({
      'Total time': totalTime(record),
      Median: typicalTime(record),
      Answered: formatCount(counts.answered),
      Declined: formatCount(counts.declined),
      'Fell back': formatCount(counts.fallback),
      Cancelled: formatCount(counts.cancelled),
    })}
    ${cards.length > 0 && html`<h2>Advice</h2>${cards}`}
    <h2>Last ${runs.length === 1 ? 'run' : `${runs.length} runs`} ${mostMs > 0 && timeLegend()}</h2>
    ${table(['Run', 'When', 'Answered by', '#Rows', '#Time', ''], rows)}`;
  return { title: `Shape ${id}`, section: 'Queries', body };
}
