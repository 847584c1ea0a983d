/*
 * foreign.h
 *	  Foreign tables as other names of their heap tables.
 */
#ifndef SIFT_FOREIGN_H
#define SIFT_FOREIGN_H

#include "foreign/fdwapi.h"
#include "nodes/parsenodes.h"

/*
 * Replaces, in place and at every level, each of sift's foreign tables with a
 * subquery on its heap table.  Returns whether it found one; the plan then
 * depends on the role and on row_security.  Cheap when there is none.
 */
extern bool sift_expand_foreign_tables(Query *query);

/* Copies of the function ranges that expansion has met in the statement being planned. */
typedef struct SiftFunctionRanges
{
	MemoryContext context;
	List	   *ranges;
	bool		uninlined;		/* set to keep the planner from inlining them */
} SiftFunctionRanges;

/* NULL outside the planner hook. */
extern SiftFunctionRanges *sift_function_ranges;

/* The foreign server "sift", or InvalidOid where the database has none. */
extern Oid	sift_server_oid(void);

/* The value of one of a foreign object's options, or NULL. */
extern char *sift_find_option(List *options, const char *name);

/*
 * The handler's routine serves two kinds of scan.  One of a foreign table
 * (scanrelid > 0) is planned only where the planner hook was not yet loaded.
 * One of a fragment (scanrelid = 0) is passed on to the callbacks of this
 * routine: GetForeignPlan, Begin, Iterate, ReScan, End and Explain.
 */
extern const FdwRoutine sift_fragment_routine;

/* Before DDL on a heap table: locks its foreign tables, and passes a rename on to them. */
extern void sift_foreign_tables_before_ddl(Node *stmt);

#endif							/* SIFT_FOREIGN_H */
