/*
 * relation.h
 *	  What a query needs to know of the tables that it reads.
 */
#ifndef SIFT_RELATION_H
#define SIFT_RELATION_H

#include "lib/stringinfo.h"
#include "nodes/execnodes.h"

#include "implication.h"

/*
 * Where DuckDB could get a table's rows; TableRange.source in
 * protocol/tree.ts.
 */
typedef enum SiftTableSource
{
	SIFT_SOURCE_NONE,
	SIFT_SOURCE_SMALL,			/* all of them can be sent along with a query */
	SIFT_SOURCE_MIRROR			/* at least one of its leaves is mirrored */
} SiftTableSource;

/*
 * A leaf that a run has sent.  The server may ask for more of its rows; see
 * lookup_heap.c.
 */
typedef struct SiftSentLeaf
{
	Oid			oid;
	List	   *attnums;		/* its own numbers for the columns that were asked for */
} SiftSentLeaf;

/* What a run sends besides its JSON, and the leaves that this came from. */
typedef struct SiftPayload
{
	List	   *attachments;	/* StringInfos of CSV */
	List	   *leaves;			/* SiftSentLeafs, each locked until the transaction ends */
} SiftPayload;

extern SiftTableSource sift_relation_source(Oid relid, bool inherit);
extern const char *sift_read_manifest(Oid relid, Snapshot snapshot);
extern const char *sift_append_relation(StringInfo json, SiftPayload *payload,
										Oid relid, bool inherit, List *attnums,
										EState *estate, const SiftExecution *execution, double *budget);

#endif							/* SIFT_RELATION_H */
