/*
 * scan.h
 *	  The foreign scan of a fragment.
 */
#ifndef SIFT_SCAN_H
#define SIFT_SCAN_H

#include "nodes/execnodes.h"

#include "fragment.h"

/*
 * Runs every fragment of a plan whose executor has just started.  Returns NULL,
 * or why one was not answered; the plan must not be run then.
 */
extern const SiftReason *sift_run_fragments(PlanState *plan);

/* NULL unless the node is one of these scans. */
extern const SiftFragment *sift_fragment_of(PlanState *node);

#endif							/* SIFT_SCAN_H */
