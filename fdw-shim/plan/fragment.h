/*
 * fragment.h
 *	  What a foreign scan carries from planning to each run.
 */
#ifndef SIFT_FRAGMENT_H
#define SIFT_FRAGMENT_H

#include "nodes/parsenodes.h"

#include "attempt.h"

/*
 * The planner's cost for moving one value from DuckDB.  That takes about 0.3
 * microseconds as text, and a scan spends about 0.04 on what the planner
 * counts as one cpu_tuple_cost.
 */
#define SIFT_VALUE_COST (7 * cpu_tuple_cost)

/* The time that those costs assume for one unit.  A measured time is turned into a cost by it. */
#define SIFT_MS_PER_COST 0.005

typedef struct SiftFragment
{
	/*
	 * The fragment as the server encoded it, which we only send back.  It is
	 * NULL if the scan has no fragment, and only reports a decline.
	 */
	char	   *text;
	List	   *parameters;		/* expressions */
	List	   *tables;			/* RangeTblEntries */
	List	   *columns;		/* for each table, its attribute numbers */
	bool		forced;			/* run it whether or not it pays */

	/* For lookups: the whole normalised statement, and the level that was cut. */
	Query	   *statement;
	uint32		digest;			/* the SiftTree's, when it was planned */
	int			level;

	/* Why the rest of the statement, or all of it, is PostgreSQL's. */
	const SiftReason *declined;
	List	   *causes;			/* all the reasons, if it was planned for EXPLAIN */
} SiftFragment;

extern List *sift_pack_fragment(const SiftFragment *fragment);
extern SiftFragment *sift_unpack_fragment(List *packed);

#endif							/* SIFT_FRAGMENT_H */
