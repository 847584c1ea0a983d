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
typedef enum SiftSource
{
	SIFT_SOURCE_NONE,
	SIFT_SOURCE_SMALL,
	SIFT_SOURCE_MIRROR
} SiftSource;

typedef struct SiftSentLeaf
{
	Oid			oid;
	List	   *attnums;		/* its own numbers for the columns that were asked for */
} SiftSentLeaf;

/* What a call holds besides its JSON. */
typedef struct SiftEnclosures
{
	List	   *attachments;	/* StringInfos of CSV */
	List	   *leaves;			/* SiftSentLeafs, each locked until the transaction ends */
} SiftEnclosures;

/* The caller holds a lock on the table. */
extern SiftSource sift_relation_source(Oid relid, bool inherit);

/*
 * Appends the table's RelationState as the executor sees it to json, and the
 * rest to the enclosures.  Returns NULL, or a sentence that says why the mirror
 * cannot serve this query.  Reading live rows may cost up to *budget in the
 * planner's units, which is reduced by what it did cost.  The caller has put
 * the canonical settings in force.  With no enclosures, rows are counted and
 * paid for, but not read.
 */
extern const char *sift_append_relation(StringInfo json, SiftEnclosures *enclosures,
										Oid relid, bool inherit, List *attnums,
										EState *estate, const SiftDemand *demand, double *budget);

#endif							/* SIFT_RELATION_H */
