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

/* Whether an EXPLAIN is in progress.  PostgreSQL does not tell the planner. */
extern SiftExplaining sift_explaining;

extern void sift_init_explain(void);
extern void sift_append_explain_options(StringInfo request, ForeignScanState *scan, const SiftFragment *fragment);
extern void sift_explain_scan(ForeignScanState *scan, const SiftFragment *fragment, const SiftRows *rows,
							  const SiftReason *fallback, ExplainState *es);

#endif							/* SIFT_EXPLAIN_H */
