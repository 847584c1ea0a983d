/*
 * search_inline.c
 *	  Keeping a match from escaping its binding through an inlined function.
 *
 * The planner inlines an SQL function's query after search_plan.c has bound the
 * statement, so a match in it, or in a view that it reads, would lose its
 * stemming.  A function that is not inlined has its query planned by itself.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "foreign.h"
#include "search.h"

static needs_fmgr_hook_type next_needs_fmgr_hook = NULL;

/* A plan lists the functions that it calls, so as to be made again when they change. */
bool
sift_has_unbound_match(PlannedStmt *plan)
{
	Oid			types[] = {TEXTOID, TEXTOID};
	Oid			operator;
	ListCell   *cell;

	if (plan->invalItems == NIL)
		return false;
	operator = GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum("text_matches"),
							   PointerGetDatum(buildoidvector(types, lengthof(types))),
							   ObjectIdGetDatum(get_namespace_oid("sift", true)));
	foreach(cell, plan->invalItems)
	{
		PlanInvalItem *item = lfirst_node(PlanInvalItem, cell);

		if (item->cacheId == PROCOID && item->hashValue == GetSysCacheHashValue1(PROCOID, ObjectIdGetDatum(operator)))
			return true;
	}
	return false;
}

/* The planner leaves alone a function that this hook claims. */
static bool
keeps_from_inlining(Oid function)
{
	return (sift_function_ranges != NULL && sift_function_ranges->uninlined && get_func_retset(function)) ||
		(next_needs_fmgr_hook != NULL && next_needs_fmgr_hook(function));
}

void
sift_init_search(void)
{
	next_needs_fmgr_hook = needs_fmgr_hook;
	needs_fmgr_hook = keeps_from_inlining;
}
