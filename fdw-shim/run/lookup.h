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

/* lookup.c */
extern ExprContext *sift_make_econtext(ForeignScanState *scan);
extern void sift_answer_lookup(StringInfo answer, JsonbContainer *lookup, ForeignScanState *scan,
							   const SiftFragment *fragment, SiftTree **tree);
extern void sift_require_only_inputs(Node *expr, List *inputs, bool returns_rows);
extern void sift_check_lookup_size(Size bytes);

/* lookup_aggregate.c */
extern void sift_answer_aggregate(StringInfo answer, Node *expr, List *inputs, EState *estate);

/* lookup_heap.c */
extern bool sift_answer_heap(StringInfo answer, JsonbContainer *lookup, List *sent, Snapshot snapshot);

/* lookup_rank.c */
extern void sift_answer_ranks(StringInfo answer, Oid type, Oid collation);

/* lookup_search.c */
extern bool sift_answer_search(StringInfo answer, JsonbContainer *lookup);

/* lookup_zone.c */
extern bool sift_answer_zone(StringInfo answer, JsonbContainer *lookup);

#endif							/* SIFT_LOOKUP_H */
