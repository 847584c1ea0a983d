/*
 * planner.h
 *	  The planner hook.
 */
#ifndef SIFT_PLANNER_H
#define SIFT_PLANNER_H

#include "nodes/plannodes.h"

#include "attempt.h"

extern const SiftReason *sift_reason_if_cheap(PlannedStmt *normal);
extern bool sift_has_little_to_gain(PlannedStmt *normal);
extern void sift_init_planner(void);

#endif							/* SIFT_PLANNER_H */
