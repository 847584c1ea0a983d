/*
 * run.h
 *	  Running a fragment on the server.
 */
#ifndef SIFT_RUN_H
#define SIFT_RUN_H

#include "nodes/execnodes.h"
#include "utils/jsonb.h"
#include "utils/resowner.h"
#include "utils/tuplestore.h"

#include "fragment.h"

/* All of a fragment's rows. */
typedef struct SiftRows
{
	int64		count;
	uint64		settings;		/* sift_hash_session_settings() of the run */
	int64		lookups;		/* how many PostgreSQL answered for the run */
	bool		cached;			/* they came from the result cache */
	char	   *sidecar;		/* the kinds that answered, or NULL */
	Tuplestorestate *store;		/* NULL if they have no columns */
	List	   *untracked;		/* tables for sift_track_full_reads(), before a row is used */
	MemoryContext context;
	ResourceOwner owner;		/* of the store's temporary file */

	/* For EXPLAIN. */
	JsonbContainer *reply;		/* NULL unless it has an explanation */
	double		gathering_ms;	/* reading the live rows */
	double		receiving_ms;	/* reading and storing the result */
} SiftRows;

extern const SiftReason *sift_run(ForeignScanState *scan, const SiftFragment *fragment, SiftRows *rows);
extern const SiftReason *sift_describe(ForeignScanState *scan, const SiftFragment *fragment, bool advise, SiftRows *rows);
extern void sift_free_rows(SiftRows *rows);

#endif							/* SIFT_RUN_H */
