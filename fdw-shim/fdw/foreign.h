/*
 * foreign.h
 *	  Foreign tables as other names of their heap tables.
 */
#ifndef SIFT_FOREIGN_H
#define SIFT_FOREIGN_H

#include "foreign/fdwapi.h"
#include "nodes/parsenodes.h"

/*
 * The set-returning functions in FROM of the statement that is being planned.
 * The planner may inline them after our hook has looked at the statement.
 */
typedef struct SiftFunctionRanges
{
	MemoryContext context;
	List	   *ranges;			/* copies of their RangeTblEntries */
	bool		uninlined;		/* set to keep the planner from inlining them */
} SiftFunctionRanges;

/* The innermost statement's.  It is NULL outside the planner hook. */
extern SiftFunctionRanges *sift_function_ranges;

/* The callbacks for the scan of a fragment; see foreign_handler.c. */
extern const FdwRoutine sift_fragment_routine;

/* foreign_expand.c */
extern bool sift_expand_foreign_tables(Query *query);

/* foreign_follow.c */
extern void sift_foreign_tables_before_ddl(Node *stmt);

/* foreign_options.c */
extern char *sift_find_option(List *options, const char *name);
extern Oid	sift_server_oid(void);

#endif							/* SIFT_FOREIGN_H */
