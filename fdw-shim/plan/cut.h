/*
 * cut.h
 *	  Asking the server where to cut a statement, and checking its answer.
 */
#ifndef SIFT_CUT_H
#define SIFT_CUT_H

#include "fragment.h"
#include "split.h"

typedef struct SiftCut
{
	Query	   *query;			/* a level of fragment.statement */
	SiftStage	stage;
	List	   *outputs;		/* expressions */
	bool		condenses;		/* the planner can only guess at its rows */
	bool		distrusts_estimates;	/* try it even if the planner's estimates say that it does not pay */
	SiftFragment fragment;
} SiftCut;

extern List *sift_request_cuts(Query *statement, const char *masked_text, bool forced, List **causes);

#endif							/* SIFT_CUT_H */
