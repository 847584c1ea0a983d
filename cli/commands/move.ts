// `sift move`: gives the database another data directory.
import { resolve } from 'node:path';
import { describeDataDir } from '../../mirror/data-dir-identity.js';
import { moveDataDir } from '../../sync/files/move.js';
import { readSetup } from '../connection.js';
import { UsageError } from '../errors.js';
import { interruption } from '../interrupt.js';

export async function move(directory: string): Promise<void> {
  if (directory === '') throw new UsageError('move takes a folder', 'For example: sift move /mnt/large/sift');
  const dataDir = resolve(directory);
  const { target } = await readSetup('none');
  const { from, tookFiles, copies } = await moveDataDir({ ...target, dataDir }, interruption(), target.dataDir);
  console.log(`The data directory is ${dataDir}${tookFiles ? ', and the files have been moved there' : ''}.`);
  if (!from) return;
  if (!tookFiles) {
    console.log(`No file was within reach in ${describeDataDir(from)}. Delete any that this database has left there.`);
  }
  for (const path of copies) console.log(`${path} stays, since it belongs to another physical copy of this database.`);
  console.log('Change or unset SIFT_DATA_DIR wherever it is set. Next: sift serve');
}
