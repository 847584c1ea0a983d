/*
 * whole_row.c
 *	  Rewriting the everyday uses of a whole row in terms of its columns.
 *
 * No fragment can hold a whole row.  But count(t.*) only asks whether there is
 * one, and to_jsonb(t) is an object of its columns.  We assume that the ranges
 * keep their privilege checks, which cover all columns for a whole row.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/prep.h"
#include "parser/parse_relation.h"
#include "parser/parsetree.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/typcache.h"

#include "whole_row.h"

/* Can an outer join in this part of FROM supply a NULL in place of the range's row? */
static bool
is_nullable(Node *from, Index range)
{
	ListCell   *cell;

	if (IsA(from, JoinExpr))
	{
		JoinExpr   *join = (JoinExpr *) from;
		bool		is_left = bms_is_member(range, get_relids_in_jointree(join->larg, false));

		if (!is_left && !bms_is_member(range, get_relids_in_jointree(join->rarg, false)))
			return false;
		return join->jointype == JOIN_FULL || join->jointype == (is_left ? JOIN_RIGHT : JOIN_LEFT) ||
			is_nullable(is_left ? join->larg : join->rarg, range);
	}
	if (IsA(from, FromExpr))
		foreach(cell, ((FromExpr *) from)->fromlist)
			if (is_nullable(lfirst(cell), range))
				return true;
	return false;
}

/* Returns the expression if it is a whole row of one of the level's own tables, subqueries or CTEs. */
static Var *
as_whole_row(Node *expr, Query *level)
{
	Var		   *var = (Var *) expr;
	RTEKind		kind;

	if (!IsA(expr, Var) || var->varattno != InvalidAttrNumber || var->varlevelsup > 0)
		return NULL;
	kind = rt_fetch(var->varno, level->rtable)->rtekind;
	return kind == RTE_RELATION || kind == RTE_SUBQUERY || kind == RTE_CTE ? var : NULL;
}

static Var *
column_of(Var *row, Form_pg_attribute column)
{
	return makeVar(row->varno, column->attnum, column->atttypid, column->atttypmod, column->attcollation, 0);
}

/* Returns an expression that is NULL exactly where the row is, or NULL if there is none. */
static Node *
presence_of(Var *row, Query *level)
{
	RangeTblEntry *range = rt_fetch(row->varno, level->rtable);
	TupleDesc	desc;
	Var		   *found = NULL;

	if (!is_nullable((Node *) level->jointree, row->varno))
		return makeBoolConst(true, false);

	/* An inheritance child may drop a NOT NULL of its parent's, which a partition cannot. */
	if (range->rtekind != RTE_RELATION ||
		!(range->relkind == RELKIND_PARTITIONED_TABLE || (range->relkind == RELKIND_RELATION && !has_subclass(range->relid))))
		return NULL;
	desc = lookup_rowtype_tupdesc(row->vartype, -1);
	for (int i = 0; i < desc->natts && found == NULL; i++)
		if (TupleDescAttr(desc, i)->attnotnull)
			found = column_of(row, TupleDescAttr(desc, i));
	ReleaseTupleDesc(desc);
	return (Node *) found;
}

static List *
append_member(List *args, const char *name, Node *value)
{
	Const	   *key = makeConst(TEXTOID, -1, DEFAULT_COLLATION_OID, -1, CStringGetTextDatum(name), false, false);

	return lappend(lappend(args, key), value);
}

/* Returns the jsonb_build_object() that equals to_jsonb() of the row, or NULL if there is none. */
static Node *
object_of(Var *row, Query *level)
{
	List	   *args = NIL;

	/* Either could make the row NULL as a whole. */
	if (level->groupingSets != NIL || is_nullable((Node *) level->jointree, row->varno))
		return NULL;

	/* The fields of a named type ignore the query's aliases. */
	if (row->vartype != RECORDOID)
	{
		TupleDesc	desc = lookup_rowtype_tupdesc_copy(row->vartype, -1);

		for (int i = 0; i < desc->natts; i++)
			if (!TupleDescAttr(desc, i)->attisdropped)
				args = append_member(args, NameStr(TupleDescAttr(desc, i)->attname), (Node *) column_of(row, TupleDescAttr(desc, i)));
	}
	else
	{
		List	   *names;
		List	   *columns;
		ListCell   *name;
		ListCell   *column;

		expandRTE(rt_fetch(row->varno, level->rtable), row->varno, 0, -1, false, &names, &columns);
		forboth(name, names, column, columns)
			args = append_member(args, strVal(lfirst(name)), lfirst(column));
	}
	if (args == NIL || list_length(args) > FUNC_MAX_ARGS)
		return NULL;
	return (Node *) makeFuncExpr(F_JSONB_BUILD_OBJECT_ANY, JSONBOID, args, InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL);
}

static Node *
rewrite_aggregate(Aggref *call, Query *level)
{
	TargetEntry *first;
	Var		   *row;
	Node	   *stand_in;

	if (call->agglevelsup > 0 || (call->aggfnoid != F_COUNT_ANY && call->aggfnoid != F_JSONB_AGG))
		return NULL;

	/* An argument that DISTINCT or ORDER BY compares must stay a row. */
	first = linitial_node(TargetEntry, call->args);
	row = first->ressortgroupref == 0 ? as_whole_row((Node *) first->expr, level) : NULL;
	stand_in = row == NULL ? NULL : call->aggfnoid == F_COUNT_ANY ? presence_of(row, level) : object_of(row, level);
	if (stand_in == NULL)
		return NULL;
	call = copyObject(call);
	linitial_node(TargetEntry, call->args)->expr = (Expr *) stand_in;
	call->aggargtypes = list_make1_oid(exprType(stand_in));
	return (Node *) call;
}

/*
 * Returns an equivalent of count(t.*), to_jsonb(t) or jsonb_agg(t) that reads
 * no whole row.  Returns NULL for any other node, or if there is none.  The
 * node belongs to "level", and is left as it was.
 */
Node *
sift_without_whole_row(Node *node, Query *level)
{
	Var		   *row;

	if (IsA(node, Aggref))
		return rewrite_aggregate((Aggref *) node, level);
	if (!IsA(node, FuncExpr) || ((FuncExpr *) node)->funcid != F_TO_JSONB)
		return NULL;
	row = as_whole_row(linitial(((FuncExpr *) node)->args), level);
	return row == NULL ? NULL : object_of(row, level);
}
