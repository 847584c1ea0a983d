/*
 * explain.h
 *	  What EXPLAIN shows of a fragment.
 */
#ifndef SIFT_EXPLAIN_H
#define SIFT_EXPLAIN_H

#include "commands/explain.h"

#include "run.h"

typedef enum SiftExplaining
{
	SIFT_NOT_EXPLAINING,
	SIFT_EXPLAINING,
	SIFT_EXPLAINING_VERBOSELY
} SiftExplaining;

/* Neither the planner nor the executor is told that it works for EXPLAIN. */
extern SiftExplaining sift_explaining;

extern void sift_init_explain(void);

/* Appends the member that asks the server for an explanation. */
extern void sift_append_explain_options(StringInfo request, ForeignScanState *scan, const SiftFragment *fragment);

/* "rows" is NULL if the scan has not run.  "fallback" is why its child supplies the rows, if it does. */
extern void sift_explain_scan(ForeignScanState *scan, const SiftFragment *fragment, const SiftRows *rows,
							  const SiftReason *fallback, ExplainState *es);

#endif							/* SIFT_EXPLAIN_H */
