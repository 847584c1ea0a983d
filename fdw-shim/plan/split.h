/*
 * split.h
 *	  Splitting a query level into a fragment and what stays PostgreSQL's.
 */
#ifndef SIFT_SPLIT_H
#define SIFT_SPLIT_H

#include "nodes/parsenodes.h"

/* Stage of protocol/calls.ts, in the pipeline's order. */
typedef enum SiftStage
{
	SIFT_STAGE_ROWS,
	SIFT_STAGE_GROUPS,
	SIFT_STAGE_HAVING,
	SIFT_STAGE_WINDOWS,
	SIFT_STAGE_DISTINCT,
	SIFT_STAGE_LIMIT,
	SIFT_STAGE_WHOLE
} SiftStage;

extern int	sift_fence_number(Query *query);
extern void sift_split(Query *query, SiftStage stage, List *outputs, int number);

#endif							/* SIFT_SPLIT_H */
