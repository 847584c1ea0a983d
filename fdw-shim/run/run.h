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
	uint64		settings;		/* a hash of those under which they were computed */
	int64		lookups;		/* that PostgreSQL answered on the way */
	bool		cached;			/* they came from the result cache */
	char	   *sidecar;		/* the kinds that answered, or NULL */
	Tuplestorestate *store;		/* NULL if they have no columns */
	MemoryContext context;
	ResourceOwner owner;		/* of the store's temporary file */

	/* For EXPLAIN. */
	JsonbContainer *reply;		/* NULL unless it has an explanation */
	double		gathering_ms;
	double		receiving_ms;
} SiftRows;

/* Fills in the rows and returns NULL, or says why the child must run. */
extern const SiftReason *sift_run(ForeignScanState *scan, const SiftFragment *fragment, SiftRows *rows);

/*
 * The same for a run that only would happen.  It reads no row, and gets none.
 * With "advise", the server also says what would make it faster.
 */
extern const SiftReason *sift_describe(ForeignScanState *scan, const SiftFragment *fragment, bool advise, SiftRows *rows);

/* Leaves the rows empty, and ready for another run. */
extern void sift_free_rows(SiftRows *rows);

/* Ends the attempt if the transaction's isolation level rules mirrors out. */
extern void sift_check_isolation(void);

#endif							/* SIFT_RUN_H */
