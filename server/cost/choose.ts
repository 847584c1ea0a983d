// Answers the shim's question of which engine should run a statement.
import { hash } from 'node:crypto';
import { parseManifest } from '../../mirror/manifest.js';
import type { ChooseRequest, Reply } from '../../protocol/calls.js';
import { chooseRoute } from './model.js';

/** It changes when a sidecar is built or dropped, but not with each refresh. */
function sidecarDigest(manifests: readonly string[]): number {
  const wanted = manifests.map((text) => parseManifest(text)?.sidecars?.wanted);
  return hash('sha256', [...new Set(wanted)].join(), 'buffer').readUInt32BE();
}

export function routeReply(request: ChooseRequest, queueMs: number): Reply {
  return { reply: 'route', ...chooseRoute(request, { sidecars: sidecarDigest(request.manifests), queueMs }) };
}
