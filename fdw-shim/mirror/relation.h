/*
 * relation.h
 *	  What a query needs to know of the tables that it reads.
 */
#ifndef SIFT_RELATION_H
#define SIFT_RELATION_H

#include "lib/stringinfo.h"
#include "nodes/execnodes.h"

#include "implication.h"

/* TableRange.source of protocol/tree.ts */
typedef enum SiftTableSource
{
	SIFT_SOURCE_NONE,
	SIFT_SOURCE_SMALL,
	SIFT_SOURCE_MIRROR
} SiftTableSource;

typedef struct SiftSentLeaf
{
	Oid			oid;
	List	   *attnums;		/* its own numbers for the columns that were asked for */
} SiftSentLeaf;

/* What a call holds besides its JSON. */
typedef struct SiftPayload
{
	List	   *attachments;	/* StringInfos of CSV */
	List	   *leaves;			/* SiftSentLeafs, each locked until the transaction ends */
} SiftPayload;

/* The caller holds a lock on the table. */
extern SiftTableSource sift_relation_source(Oid relid, bool inherit);

/*
 * Appends the table's RelationState as the executor sees it to json, and the
 * rest to the enclosures.  Returns NULL, or a sentence that says why the mirror
 * cannot serve this query.  Reading live rows may cost up to *budget in the
 * planner's units, which is reduced by what it did cost.  The caller has put
 * the canonical settings in force.  With no enclosures, rows are counted and
 * paid for, but not read.
 */
extern const char *sift_append_relation(StringInfo json, SiftPayload *payload,
										Oid relid, bool inherit, List *attnums,
										EState *estate, const SiftExecution *execution, double *budget);

#endif							/* SIFT_RELATION_H */
