/*
 * question.h
 *	  Asking the server for a route.
 */
#ifndef SIFT_QUESTION_H
#define SIFT_QUESTION_H

#include "route.h"

/* How a database's statements start out.  The server calibrates it; see protocol/choice.ts. */
typedef struct SiftFirstGuess
{
	float4		heap_below_cost;
	float4		trial_below_cost;
	float4		trial_ms;
	float4		quick_ms;
	float4		ms_per_cost;
} SiftFirstGuess;

/* How one statement's new routes start out, from what its others have measured. */
typedef struct SiftStatementGuess
{
	SiftFirstGuess	guess;
	char		state[SIFT_STATE_BYTES];
} SiftStatementGuess;

extern SiftRoute sift_ask_for_route(const SiftRoute *old, PlannedStmt *normal, SiftFirstGuess *first_guess,
									SiftStatementGuess *statement);

#endif							/* SIFT_QUESTION_H */
