// The run history of `sift serve`, and the web page that shows it.
import { join } from 'node:path';
import type { Logger } from 'pino';
import { z } from 'zod';
import { Assessor } from '../insight/history/assessor.js';
import { History } from '../insight/history/history.js';
import { Recorder } from '../insight/history/recorder.js';
import { Site } from '../insight/page/site.js';
import { ADVICE, databaseFolder, HISTORY } from '../mirror/layout.js';
import { databaseIdentity, type SyncTarget, withExtension } from '../sync/session.js';
import { listMirrors } from '../sync/status.js';
import { listCandidates } from '../sync/tables.js';
import { listenOn, portOption } from './insight.js';

const WAYS_OUT = 'SELECT json_object_agg(code, way_out) FROM sift.reason_codes';

export interface PageOptions {
  readonly page: boolean;
  readonly pagePort?: string;
}

export interface RunHistory {
  readonly recorder: Recorder;
  /** The page's, with its token. */
  readonly address: string | undefined;
  /** Before the server is closed, since advice is made with its DuckDB. */
  stop(): Promise<void>;
  save(): Promise<void>;
}

export async function startHistory(
  target: SyncTarget,
  log: Logger,
  { page, pagePort }: PageOptions,
): Promise<RunHistory> {
  const port = pagePort === undefined ? 0 : portOption('--page-port', pagePort);
  const { folder, ...facts } = await withExtension(target, async (session) => ({
    database: session.client.database ?? '',
    waysOut: new Map(Object.entries(await session.value(z.record(z.string(), z.string()), WAYS_OUT))),
    folder: databaseFolder(await databaseIdentity(session)),
  }));
  const history = await History.open(join(target.dataDir, folder, HISTORY), log);
  const assessor = await Assessor.open(join(target.dataDir, folder, ADVICE), history, log);
  const obstacles = async (): Promise<ReadonlyMap<number, string>> =>
    new Map((await listCandidates(target)).flatMap(({ oid, obstacle }) => (obstacle ? [[oid, obstacle]] : [])));
  const site = new Site({ ...facts, history, assessments: assessor.assessments, mirrors: () => listMirrors(target) });
  const listener = page ? await listenOn(port, (path) => site.answer(path), log, 'the page', '--page-port') : undefined;
  return {
    recorder: new Recorder(history, assessor, obstacles),
    address: listener && `http://127.0.0.1:${listener.port}/${site.token}/`,
    stop(): Promise<void> {
      listener?.close();
      return assessor.stop();
    },
    save: () => history.save(),
  };
}
