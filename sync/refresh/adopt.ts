// A promoted standby or a restored base backup has manifests that name files in the original's folder. The original
// may be alive, and either may delete what it no longer needs. So the copy links the files into a folder of its own.
import { constants } from 'node:fs';
import { copyFile, cp, link } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { z } from 'zod';
import { areCopiesOfOneDatabase, makePrivateFolder, WISHES } from '../../mirror/layout.js';
import { filesIn, parseManifest } from '../../mirror/manifest.js';
import { oid } from '../../protocol/type.js';
import type { SyncSession } from '../database/session.js';

/**
 * Hard-links the file, or else copies it. A failure is ignored: the generation then lacks a file, and is built again.
 */
function share(from: string, to: string): Promise<void> {
  return link(from, to)
    .catch(() => copyFile(from, to, constants.COPYFILE_EXCL))
    .catch(() => {});
}

/**
 * Brings into `folder` the files that this mirror's manifests name in another copy's folder, and rewrites the
 * manifests. The session must hold the mirror's lock.
 */
export async function adoptFiles(session: SyncSession, dataDir: string, folder: string): Promise<void> {
  const inherited = await session.rows(
    z.object({ leaf: oid, manifest: z.string() }),
    'SELECT leaf, manifest FROM sift.manifests_of($1) WHERE strpos(manifest, $2) = 0',
    basename(folder),
    `${folder}/`,
  );
  for (const { leaf, manifest: text } of inherited) {
    const parsed = parseManifest(text);
    // Sidecar files hold the paths of other files, which cannot be rewritten. So they are left behind, and built again.
    const manifest = parsed && { ...parsed, sidecars: undefined };
    const files = manifest ? filesIn(manifest).map(({ file }) => file) : [];
    if (files[0] === undefined || !areCopiesOfOneDatabase(files[0], folder)) continue;
    const [former, path] = [dirname(files[0]), join(dataDir, folder)];
    makePrivateFolder(path);
    for (const file of files) await share(join(dataDir, file), join(path, basename(file)));
    await cp(join(dataDir, former, WISHES), join(path, WISHES), { recursive: true, force: false }).catch(() => {});
    const adopted = JSON.stringify(manifest).replaceAll(`${former}/`, `${folder}/`);
    await session.run('SELECT sift.amend_manifest($1::oid, $2)', leaf, adopted);
  }
}
