/*
 * fallback.h
 *	  The normal plan, kept to stand in for a split one.
 */
#ifndef SIFT_FALLBACK_H
#define SIFT_FALLBACK_H

#include "executor/execdesc.h"

#include "reason.h"

extern PlannedStmt *sift_normal_plan_of(PlannedStmt *accelerated);
extern PlannedStmt *sift_adapt_fallback(QueryDesc *query, int eflags, PlannedStmt *normal, const SiftReason *reason);
extern void sift_keep_fallback(PlannedStmt *split, PlannedStmt *normal);
extern void sift_init_fallback(void);

#endif							/* SIFT_FALLBACK_H */
