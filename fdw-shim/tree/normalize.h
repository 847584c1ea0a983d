/*
 * normalize.h
 *	  Fewer ways to say the same thing, before a query is serialised.
 */
#ifndef SIFT_NORMALIZE_H
#define SIFT_NORMALIZE_H

#include "nodes/parsenodes.h"
#include "nodes/plannodes.h"

extern Query *sift_normalize(Query *query, PlannedStmt *normal);

#endif							/* SIFT_NORMALIZE_H */
