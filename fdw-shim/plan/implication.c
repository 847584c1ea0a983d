/*
 * implication.c
 *	  Whether a statement wants only rows that a partial mirror holds.
 *
 * Conditions are handed down the join tree to each scan, as far as filtering
 * early cannot change the answer.  The proof is the one for partial indexes.
 * It is made for each run, so it can use the values of parameters, and a cached
 * plan cannot outlive it.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "implication.h"
#include "predicate.h"

typedef struct Proof
{
	const SiftExecution *execution;
	Oid			table;
	Relation	leaf;
	List	   *predicate;		/* implicitly ANDed, as all lists of conditions here */
} Proof;

/* Restates a condition on one range in terms of what the range is made of. */
typedef struct Restatement
{
	const Proof *proof;
	int			varno;
	Query	   *subquery;		/* NULL for the table itself */
	bool		failed;
} Restatement;

static bool query_needs_other_rows(Query *query, List *conditions, const Proof *proof);

static List *
with_conjuncts(List *conditions, Node *condition)
{
	ListCell   *cell;

	check_stack_depth();
	if (condition == NULL)
		return conditions;
	if (!IsA(condition, List) && !is_andclause(condition))
		return lappend(list_copy(conditions), condition);
	foreach(cell, IsA(condition, List) ? (List *) condition : ((BoolExpr *) condition)->args)
		conditions = with_conjuncts(conditions, lfirst(cell));
	return conditions;
}

static Node *
restate_var(Var *var, const Restatement *context)
{
	if (var->varlevelsup != 0 || var->varno != context->varno || var->varattno <= 0)
		return NULL;
	if (context->subquery != NULL)
	{
		TargetEntry *target = get_tle_by_resno(context->subquery->targetList, var->varattno);

		return target != NULL && IsA(target->expr, Var) ? copyObject((Node *) target->expr) : NULL;
	}
	return (Node *) makeVar(SIFT_PREDICATE_VARNO,
							get_attnum(RelationGetRelid(context->proof->leaf),
									   get_attname(context->proof->table, var->varattno, false)),
							var->vartype, var->vartypmod, var->varcollid, 0);
}

static Node *
restate(Node *node, Restatement *context)
{
	const SiftExecution *execution = context->proof->execution;
	Node	   *restated = NULL;

	if (node == NULL || IsA(node, Const))
		return copyObject(node);
	for (int i = 0; i < list_length(execution->parameters); i++)
	{
		if (equal(node, list_nth(execution->parameters, i)))
		{
			Const	   *value = makeNullConst(exprType(node), exprTypmod(node), exprCollation(node));

			value->constvalue = execution->values[i].value;
			value->constisnull = execution->values[i].isnull;
			return (Node *) value;
		}
	}
	if (IsA(node, Var))
		restated = restate_var((Var *) node, context);
	else if (!IsA(node, SubLink))
		restated = expression_tree_mutator(node, restate, context);
	context->failed |= (restated == NULL);
	return restated == NULL ? node : restated;
}

/* Those of the conditions that are on this range alone. */
static List *
restate_all(List *conditions, int varno, Query *subquery, const Proof *proof)
{
	List	   *kept = NIL;
	ListCell   *cell;

	foreach(cell, conditions)
	{
		Restatement context = {proof, varno, subquery, false};
		Node	   *condition = restate(lfirst(cell), &context);

		if (!context.failed && !contain_volatile_functions(condition))
			kept = lappend(kept, condition);
	}
	return kept;
}

/* Is each of its rows made from one joined row, regardless of the others? */
static bool
maps_rows(Query *query)
{
	return !query->hasAggs && !query->hasWindowFuncs && query->groupClause == NIL && query->groupingSets == NIL &&
		query->havingQual == NULL && query->distinctClause == NIL && query->setOperations == NULL &&
		query->limitCount == NULL && query->limitOffset == NULL && !contain_volatile_functions((Node *) query);
}

static bool
range_needs_other_rows(RangeTblEntry *range, int varno, List *conditions, const Proof *proof)
{
	Expr	   *known;

	if (range->rtekind == RTE_SUBQUERY)
		return query_needs_other_rows(range->subquery,
									  maps_rows(range->subquery) ? restate_all(conditions, varno, range->subquery, proof) : NIL,
									  proof);
	if (range->rtekind != RTE_RELATION || range->relid != proof->table)
		return false;

	conditions = restate_all(with_conjuncts(conditions, (Node *) range->securityQuals), varno, NULL, proof);
	known = canonicalize_qual(expression_planner(make_ands_explicit(conditions)), false);
	return !predicate_implied_by(proof->predicate, make_ands_implicit(known), false);
}

static bool
item_needs_other_rows(Query *query, Node *item, List *conditions, const Proof *proof)
{
	ListCell   *cell;

	check_stack_depth();
	if (IsA(item, RangeTblRef))
	{
		int			varno = ((RangeTblRef *) item)->rtindex;

		return range_needs_other_rows(rt_fetch(varno, query->rtable), varno, conditions, proof);
	}
	if (IsA(item, JoinExpr))
	{
		/* ON does not filter a side that is preserved, nor what is above a side that may be made NULL. */
		JoinExpr   *join = (JoinExpr *) item;
		List	   *on = with_conjuncts(NIL, join->quals);
		List	   *both = join->jointype == JOIN_INNER ? list_concat_copy(conditions, on) : NIL;

		return item_needs_other_rows(query, join->larg,
									 join->jointype == JOIN_LEFT ? conditions : join->jointype == JOIN_RIGHT ? on : both, proof) ||
			item_needs_other_rows(query, join->rarg,
								  join->jointype == JOIN_RIGHT ? conditions : join->jointype == JOIN_LEFT ? on : both, proof);
	}
	conditions = with_conjuncts(conditions, castNode(FromExpr, item)->quals);
	foreach(cell, ((FromExpr *) item)->fromlist)
		if (item_needs_other_rows(query, lfirst(cell), conditions, proof))
			return true;
	return false;
}

/* Finds the queries of sublinks and CTEs. */
static bool
expression_needs_other_rows(Node *node, const Proof *proof)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_needs_other_rows((Query *) node, NIL, proof);
	return expression_tree_walker(node, expression_needs_other_rows, (void *) proof);
}

/* The conditions hold for all of its joined rows that matter. */
static bool
query_needs_other_rows(Query *query, List *conditions, const Proof *proof)
{
	ListCell   *cell;

	/* The arms of a set operation are in no join tree. */
	foreach(cell, query->setOperations != NULL ? query->rtable : NIL)
	{
		RangeTblEntry *range = lfirst_node(RangeTblEntry, cell);

		if (range->rtekind == RTE_SUBQUERY && query_needs_other_rows(range->subquery, NIL, proof))
			return true;
	}
	return (query->jointree != NULL && item_needs_other_rows(query, (Node *) query->jointree, conditions, proof)) ||
		query_tree_walker(query, expression_needs_other_rows, (void *) proof, QTW_IGNORE_RT_SUBQUERIES);
}

bool
sift_conditions_imply(const SiftExecution *execution, Oid table, Relation leaf, Expr *predicate)
{
	Proof		proof = {execution, table, leaf, make_ands_implicit(canonicalize_qual(predicate, false))};

	return !query_needs_other_rows(execution->statement, NIL, &proof);
}
