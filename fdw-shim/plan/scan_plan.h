/*
 * scan_plan.h
 *	  Putting foreign scans into a plan, with PostgreSQL's own as their children.
 */
#ifndef SIFT_SCAN_PLAN_H
#define SIFT_SCAN_PLAN_H

#include "nodes/pathnodes.h"
#include "nodes/plannodes.h"

#include "fragment.h"

/* Plans a statement again, after its levels have been split. */
typedef PlannedStmt *(*SiftReplan) (Query *statement, void *arg);

extern void sift_wrap_plan(PlannedStmt *plan, const SiftFragment *fragment, bool scroll);
extern ForeignScan *sift_make_scan_plan(PlannerInfo *root, RelOptInfo *rel, Oid table, ForeignPath *path,
										List *targets, List *clauses, Plan *child);
extern PlannedStmt *sift_plan_cuts(List *cuts, PlannedStmt *normal, bool scroll, bool proved_slow, SiftReplan replan, void *arg);
extern void sift_init_scan_plan(void);

#endif							/* SIFT_SCAN_PLAN_H */
