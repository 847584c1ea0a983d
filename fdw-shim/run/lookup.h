/*
 * lookup.h
 *	  Work that the server asks of PostgreSQL in the middle of a run.
 */
#ifndef SIFT_LOOKUP_H
#define SIFT_LOOKUP_H

#include "nodes/execnodes.h"
#include "utils/jsonb.h"

#include "fragment.h"
#include "tree.h"

/*
 * Reads the body of a Lookup of protocol/calls.ts and appends its answer.  The
 * session's own settings are in force.  *tree starts as NULL, and keeps the
 * statement's numbering between the lookups of one run.
 */
extern void sift_answer_lookup(StringInfo answer, JsonbContainer *lookup, ForeignScanState *scan,
							   const SiftFragment *fragment, SiftTree **tree);

/* lookup_heap.c.  "sent" holds the run's SiftSentLeafs.  False if the lookup is of another kind. */
extern bool sift_answer_heap(StringInfo answer, JsonbContainer *lookup, List *sent, Snapshot snapshot);

/* lookup_rank.c */
extern void sift_answer_ranks(StringInfo answer, Oid type, Oid collation);

/* lookup_search.c.  False if the lookup is of another kind. */
extern bool sift_answer_search(StringInfo answer, JsonbContainer *lookup);

/* lookup_zone.c.  False if the lookup is of another kind. */
extern bool sift_answer_zone(StringInfo answer, JsonbContainer *lookup);

/* Sees the statement's parameters, and is no part of the executor's state. */
extern ExprContext *sift_make_econtext(ForeignScanState *scan);

#endif							/* SIFT_LOOKUP_H */
