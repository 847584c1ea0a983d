/*
 * scan.h
 *	  The foreign scan of a fragment.
 */
#ifndef SIFT_SCAN_H
#define SIFT_SCAN_H

#include "nodes/execnodes.h"

#include "fragment.h"

extern const SiftFragment *sift_fragment_of(PlanState *node);
extern const SiftReason *sift_run_fragments(PlanState *plan);

#endif							/* SIFT_SCAN_H */
