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

/*
 * Turns the query, in place, into its upper half, which reads the outputs from
 * a subquery.  That subquery, the fence, is marked with the given number.
 * Ends the attempt if the split would change the query's meaning.
 */
extern void sift_split(Query *query, SiftStage stage, List *outputs, int number);

/* The number of a fence, or -1 for any other query. */
extern int	sift_fence_number(Query *query);

#endif							/* SIFT_SPLIT_H */
