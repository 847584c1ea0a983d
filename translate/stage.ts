import type { Stage } from '../protocol/calls.js';

export const PIPELINE: readonly Stage[] = ['rows', 'groups', 'having', 'windows', 'distinct', 'limit', 'whole'];

/** Whether a fragment cut at `stage` runs `step`. */
export function reaches(stage: Stage, step: Stage): boolean {
  return PIPELINE.indexOf(stage) >= PIPELINE.indexOf(step);
}
