/*
 * search_group.c
 *	  Letting a score pass through GROUP BY.
 *
 * A score comes from the scan, so it can pass only as one more key.  That
 * splits no group.
 */
#include "postgres.h"

#include "catalog/pg_constraint.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/tlist.h"
#include "parser/parse_clause.h"
#include "parser/parse_oper.h"
#include "parser/parsetree.h"

#include "search.h"

/* The scores that a query level takes from its groups. */
typedef struct Grouped
{
	List	   *keys;
	List	   *scores;
} Grouped;

static bool
collect_group_scores(Node *node, Grouped *grouped)
{
	if (node == NULL || IsA(node, Query) || IsA(node, Aggref) || list_member(grouped->keys, node))
		return false;
	if (!check_functions_in_node(node, sift_is_bm25, NULL))
		return expression_tree_walker(node, collect_group_scores, grouped);
	grouped->scores = list_append_unique(grouped->scores, node);
	return false;
}

/* The parser has checked only the column that sift.score() names, and not the other fields. */
static void
check_grouped(Query *level, Node *score, List *keys)
{
	List	   *constraints = NIL;
	ListCell   *cell;

	keys = (List *) flatten_join_alias_vars(level, (Node *) keys);
	foreach(cell, pull_vars_of_level(flatten_join_alias_vars(level, score), 0))
	{
		Var		   *var = lfirst_node(Var, cell);
		RangeTblEntry *range = rt_fetch(var->varno, level->rtable);

		if (!list_member(keys, var) &&
			(range->rtekind != RTE_RELATION || !check_functional_grouping(range->relid, var->varno, 0, keys, &constraints)))
			sift_refuse_search("sift.score() differs among the rows of a group",
							   "Group by the primary key or by every searched column, or aggregate the score.");
	}
}

Query *
sift_group_by_scores(Query *level)
{
	Grouped		grouped = {get_sortgrouplist_exprs(level->groupClause, level->targetList), NIL};
	ListCell   *cell;

	if (level->groupClause == NIL || level->groupingSets != NIL)
		return level;
	collect_group_scores((Node *) list_make2(level->targetList, level->havingQual), &grouped);
	foreach(cell, grouped.scores)
	{
		TargetEntry *target = tlist_member(lfirst(cell), level->targetList);
		SortGroupClause *key = makeNode(SortGroupClause);

		check_grouped(level, lfirst(cell), grouped.keys);
		if (target == NULL)
		{
			target = makeTargetEntry(copyObject(lfirst(cell)), list_length(level->targetList) + 1, NULL, true);
			level->targetList = lappend(level->targetList, target);
		}
		key->tleSortGroupRef = assignSortGroupRef(target, level->targetList);
		get_sort_group_operators(FLOAT8OID, true, true, false, &key->sortop, &key->eqop, NULL, &key->hashable);
		level->groupClause = lappend(list_copy(level->groupClause), key);
	}
	return level;
}
