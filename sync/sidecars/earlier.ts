import type { FileRef, Manifest } from '../../mirror/manifest.js';
import type { Contents } from '../../sidecars/contents.js';
import { isIntact } from '../refresh/file.js';
import type { LeafTask } from '../refresh/task.js';

/** The generation whose sidecar files may be kept. */
export interface Earlier {
  readonly manifest: Manifest;
  readonly contents: Contents;
}

/** Undefined if the file has to be made again. */
export function keptFile(
  { target }: LeafTask,
  earlier: Earlier | undefined,
  name: string | undefined,
): FileRef | undefined {
  return earlier?.manifest.sidecars?.others.find((each) => each.file === name && isIntact(target.dataDir, each));
}
