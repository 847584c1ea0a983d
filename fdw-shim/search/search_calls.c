/*
 * search_calls.c
 *	  Recognising, making and finding the calls of the search functions.
 *
 * A function is known by its name in the extension's schema, which may itself
 * have been renamed.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_proc.h"
#include "nodes/makefuncs.h"
#include "utils/catcache.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "schema.h"
#include "search_plan.h"

/* None of them is overloaded. */
static const char *const names[] = {
	[SIFT_FN_TEXT_MATCHES] = "text_matches",
	[SIFT_FN_SCORE] = "score",
	[SIFT_FN_SECTIONS] = "sections",
	[SIFT_FN_STEMMED] = "stemmed",
	[SIFT_FN_UNSTEMMED] = "unstemmed",
	[SIFT_FN_PARSE_SEARCH] = "parse_search",
	[SIFT_FN_PARSE_FIELDS] = "parse_fields",
	[SIFT_FN_MATCHES] = "matches",
	[SIFT_FN_BM25] = "bm25",
	[SIFT_FN_HEAP_SCORE] = "heap_score"
};

static bool
is_ours(HeapTuple tuple, SiftSearchFunction function)
{
	Form_pg_proc proc = (Form_pg_proc) GETSTRUCT(tuple);

	return strcmp(NameStr(proc->proname), names[function]) == 0 && proc->pronamespace == sift_schema_oid();
}

SiftSearchFunction
sift_search_function(Oid function)
{
	HeapTuple	tuple = function >= FirstNormalObjectId ? SearchSysCache1(PROCOID, ObjectIdGetDatum(function)) : NULL;
	int			found = lengthof(names) - 1;

	if (tuple == NULL)
		return SIFT_FN_OTHER;
	while (found != SIFT_FN_OTHER && !is_ours(tuple, found))
		found--;
	ReleaseSysCache(tuple);
	return found;
}

Oid
sift_search_function_oid(SiftSearchFunction function)
{
	CatCList   *namesakes = SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum(names[function]));
	Oid			found = InvalidOid;

	for (int i = 0; i < namesakes->n_members; i++)
		if (is_ours(&namesakes->members[i]->tuple, function))
			found = ((Form_pg_proc) GETSTRUCT(&namesakes->members[i]->tuple))->oid;
	ReleaseSysCacheList(namesakes);
	return found;
}

/* A plan lists the functions that it calls, so as to be made again when they change. */
bool
sift_plan_calls(PlannedStmt *plan, SiftSearchFunction function)
{
	uint32		hash = GetSysCacheHashValue1(PROCOID, ObjectIdGetDatum(sift_search_function_oid(function)));
	ListCell   *cell;

	foreach(cell, plan->invalItems)
	{
		PlanInvalItem *item = lfirst_node(PlanInvalItem, cell);

		if (item->cacheId == PROCOID && item->hashValue == hash)
			return true;
	}
	return false;
}

bool
sift_is_search_parser(Oid function)
{
	SiftSearchFunction known = sift_search_function(function);

	return known == SIFT_FN_PARSE_SEARCH || known == SIFT_FN_PARSE_FIELDS;
}

bool
sift_is_call(Node *node, SiftSearchFunction function)
{
	return IsA(node, FuncExpr) && sift_search_function(((FuncExpr *) node)->funcid) == function;
}

Node *
sift_make_call(SiftSearchFunction function, List *args)
{
	Oid			oid = sift_search_function_oid(function);
	Oid			type;

	if (!OidIsValid(oid))
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_FUNCTION), errmsg("the search function %s() does not exist", names[function]),
						errhint("Run \"sift init\" to update the extension.")));
	type = get_func_rettype(oid);
	return (Node *) makeFuncExpr(oid, type, args, get_typcollation(type), DEFAULT_COLLATION_OID, COERCE_EXPLICIT_CALL);
}

List *
sift_match_operands(Node *node)
{
	if (IsA(node, OpExpr) && sift_search_function(((OpExpr *) node)->opfuncid) == SIFT_FN_TEXT_MATCHES)
		return ((OpExpr *) node)->args;
	if (IsA(node, ScalarArrayOpExpr) &&
		sift_search_function(((ScalarArrayOpExpr *) node)->opfuncid) == SIFT_FN_TEXT_MATCHES)
		return ((ScalarArrayOpExpr *) node)->args;
	return sift_is_call(node, SIFT_FN_TEXT_MATCHES) ? ((FuncExpr *) node)->args : NIL;
}

static bool
has_stemmed_call(Node *text)
{
	ListCell   *cell;

	if (sift_is_call(text, SIFT_FN_STEMMED))
		return true;
	if (sift_is_call(text, SIFT_FN_UNSTEMMED))
		return false;
	foreach(cell, sift_text_operands(text))
		if (has_stemmed_call(lfirst(cell)))
			return true;
	return false;
}

bool
sift_asks_for_stems(Node *node)
{
	List	   *operands = node != NULL ? sift_match_operands(node) : NIL;

	return operands != NIL && has_stemmed_call(linitial(operands));
}
