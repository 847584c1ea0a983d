/*
 * settings_use.c
 *	  TODO
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "attempt.h"
#include "expr.h"
#include "settings_use.h"

/* A subquery without a FROM, unless it is an arm of a set operation, whose arms run in the order written. */
static bool
is_in_single_row_subquery(List *levels)
{
	return list_length(levels) > 1 && linitial_node(Query, levels)->jointree->fromlist == NIL &&
		lsecond_node(Query, levels)->setOperations == NULL;
}

/* A level that groups has read its input by the time it computes a row, unless a subquery reads more. */
static bool
is_between_rows(List *levels)
{
	ListCell   *cell;

	foreach(cell, levels)
	{
		Query	   *level = lfirst(cell);

		if (level->jointree->fromlist != NIL && (level->hasSubLinks || !(level->hasAggs || level->groupClause != NIL)))
			return true;
	}
	return false;
}

/* Whether the function is volatile, and is written in SQL or a procedural language. */
static bool
is_volatile_user_code(Oid oid)
{
	HeapTuple	tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(oid));
	Form_pg_proc function;
	bool		found;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for function %u", oid);
	function = (Form_pg_proc) GETSTRUCT(tuple);
	found = oid >= FirstNormalObjectId && function->provolatile == PROVOLATILE_VOLATILE &&
		function->prolang != INTERNALlanguageId && function->prolang != ClanguageId;
	ReleaseSysCache(tuple);
	return found;
}

static void
pg_attribute_noreturn()
decline_for_settings(Oid function)
{
	sift_decline(SIFT_REASON_SETTINGS, "the volatile function %s() may change a setting that the rest of the query reads",
				 get_func_name(function));
}

static bool
note_function(Oid function, void *arg)
{
	SiftSettingsUse *use = arg;

	if (func_volatile(function) == PROVOLATILE_STABLE)
		use->reads_settings = true;
	else if (is_volatile_user_code(function) && is_between_rows(use->levels))
		use->sets_between_rows = function;
	return false;
}

/*
 * For a call that supplies a row of its own, as in FROM set_tenant(2), orders.
 * If it changes a setting, the answer depends on the order of the joins, and a
 * split plan may choose another order than the normal one.
 */
static void
check_keeps_settings(FuncExpr *call)
{
	if (is_volatile_user_code(call->funcid) && sift_is_standalone((Node *) call->args))
		decline_for_settings(call->funcid);
}

void
sift_check_settings_use(Node *node, List *levels, SiftSettingsUse *use)
{
	use->levels = levels;
	(void) check_functions_in_node(node, note_function, use);
	if (IsA(node, SQLValueFunction))
		use->reads_settings = true;
	if (use->reads_settings && OidIsValid(use->sets_between_rows))
		decline_for_settings(use->sets_between_rows);

	if (IsA(node, FuncExpr))
	{
		if (((FuncExpr *) node)->funcid == F_SET_CONFIG)
			sift_decline(SIFT_REASON_SETTINGS, "sift does not run a statement that calls set_config");
		if (is_in_single_row_subquery(levels))
			check_keeps_settings((FuncExpr *) node);
	}
	else if (IsA(node, RangeTblFunction))
	{
		Node	   *call = ((RangeTblFunction *) node)->funcexpr;

		if (IsA(call, FuncExpr) && !((FuncExpr *) call)->funcretset)
			check_keeps_settings((FuncExpr *) call);
	}
}
