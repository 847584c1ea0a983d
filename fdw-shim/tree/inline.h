/*
 * inline.h
 *	  Inlining users' SQL functions, where the planner does.
 */
#ifndef SIFT_INLINE_H
#define SIFT_INLINE_H

#include "nodes/pathnodes.h"
#include "nodes/plannodes.h"

extern bool sift_may_inline(FuncExpr *call);
extern Node *sift_inlined_body(FuncExpr *call, PlannerInfo *root);
extern Query *sift_inline_ranges(Query *query, PlannerInfo *root, PlannedStmt *normal);

#endif							/* SIFT_INLINE_H */
