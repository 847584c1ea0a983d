/*
 * foreign_expand.c
 *	  Replaces a foreign table with a query on its heap table, as the rewriter
 *	  does a view with invoker's rights.
 *
 * After this, the planner and the server see only heap tables.  We assume that
 * the statement has been rewritten, so that its views are expanded and its
 * tables locked, and that the planner has not yet changed it.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/table.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_relation.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteHandler.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "foreign.h"
#include "foreign_table.h"

/* An attribute number as a member of RangeTblEntry.selectedCols. */
#define COLUMN_BIT(attnum) ((attnum) - FirstLowInvalidHeapAttributeNumber)

static bool expand_query(Query *query);

static char *
qualified_heap_name(Oid foreign)
{
	SiftHeapName name = sift_heap_name(foreign);

	return quote_qualified_identifier(name.schema, name.table);
}

static void
pg_attribute_noreturn()
refuse(const char *action, Oid foreign)
{
	ereport(ERROR,
			(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			 errmsg("cannot %s foreign table \"%s\"", action, get_rel_name(foreign)),
			 errhint("Use its heap table, %s.", qualified_heap_name(foreign))));
}

/*
 * Raises the error for FOR UPDATE and its like on one of our foreign tables.
 */
void
sift_refuse_row_lock(Oid foreign)
{
	refuse("lock rows in", foreign);
}

/*
 * Locks and opens a foreign table's heap table, or raises if there is none.
 * Its name may pass to another table while we wait for the lock, so we look
 * again afterwards.
 */
static Relation
open_heap(Oid foreign)
{
	SiftHeapName name = sift_heap_name(foreign);
	Oid			relid;

	while (OidIsValid(relid = sift_find_heap(name)))
	{
		LockRelationOid(relid, AccessShareLock);
		if (sift_find_heap(name) == relid)
			return table_open(relid, NoLock);
		UnlockRelationOid(relid, AccessShareLock);
	}
	ereport(ERROR,
			(errcode(ERRCODE_UNDEFINED_TABLE),
			 errmsg("foreign table \"%s\" stands for table %s, which does not exist",
					get_rel_name(foreign), qualified_heap_name(foreign)),
			 errhint("Create that table again, or drop the foreign table.")));
}

/*
 * Raises unless the user may use the heap table's schema.  Otherwise a foreign
 * table would be a way into a schema that is closed to them.
 */
static void
check_schema_usage(Relation heap, Oid check_as_user)
{
	Oid			schema = RelationGetNamespace(heap);
	Oid			user = OidIsValid(check_as_user) ? check_as_user : GetUserId();
	AclResult	result = pg_namespace_aclcheck(schema, user, ACL_USAGE);

	if (result != ACLCHECK_OK)
		aclcheck_error(result, OBJECT_SCHEMA, get_namespace_name(schema));
}

/*
 * Returns the heap table's column for one of the foreign table's, or raises if
 * its type differs.  Reading a column as another type would crash, so this is
 * checked for every statement.
 */
static AttrNumber
matching_column(Relation heap, Form_pg_attribute wanted)
{
	AttrNumber	attnum = get_attnum(RelationGetRelid(heap), NameStr(wanted->attname));

	if (attnum > 0)
	{
		Form_pg_attribute found = TupleDescAttr(RelationGetDescr(heap), attnum - 1);

		if (found->atttypid == wanted->atttypid && found->atttypmod == wanted->atttypmod &&
			found->attcollation == wanted->attcollation)
			return attnum;
	}
	ereport(ERROR,
			(errcode(ERRCODE_FDW_INVALID_DATA_TYPE),
			 errmsg("column \"%s\" of foreign table \"%s\" no longer matches table %s",
					NameStr(wanted->attname), get_rel_name(wanted->attrelid),
					qualified_heap_name(wanted->attrelid)),
			 errhint("Have a superuser run SELECT sift.follow_heap_tables().")));
}

/*
 * One target for each attribute of the foreign table, so that the outer Vars
 * stay valid.  A column that the query does not read is NULL: it needs no
 * privilege, and may be out of date.
 */
static List *
build_targets(RangeTblEntry *foreign, Relation heap, RangeTblEntry *heap_rte)
{
	Relation	rel = table_open(foreign->relid, NoLock);
	bool		whole_row = bms_is_member(COLUMN_BIT(InvalidAttrNumber), foreign->selectedCols);
	List	   *targets = NIL;

	for (AttrNumber attnum = 1; attnum <= RelationGetNumberOfAttributes(rel); attnum++)
	{
		Form_pg_attribute column = TupleDescAttr(RelationGetDescr(rel), attnum - 1);
		Expr	   *value;

		if (column->attisdropped)
			value = (Expr *) makeNullConst(INT4OID, -1, InvalidOid);
		else if (whole_row || bms_is_member(COLUMN_BIT(attnum), foreign->selectedCols))
		{
			AttrNumber	source = matching_column(heap, column);

			value = (Expr *) makeVar(1, source, column->atttypid, column->atttypmod,
									 column->attcollation, 0);
			heap_rte->selectedCols = bms_add_member(heap_rte->selectedCols, COLUMN_BIT(source));
		}
		else
			value = (Expr *) makeNullConst(column->atttypid, column->atttypmod, column->attcollation);
		targets = lappend(targets, makeTargetEntry(value, attnum, pstrdup(NameStr(column->attname)), false));
	}
	table_close(rel, NoLock);
	return targets;
}

/*
 * Returns the rewritten query that the range of one of our foreign tables
 * stands for, with the heap table's row security applied.  The query has a
 * target for each of the foreign table's columns, and running it checks the
 * privileges on both tables.  "inherit" is false for ONLY.
 *
 * The heap table stays locked until the transaction ends.  Raises if it is
 * missing or no longer matches, or if the range reads system columns.
 */
Query *
sift_heap_query(RangeTblEntry *foreign, bool inherit)
{
	int			first_column = bms_next_member(foreign->selectedCols, -1);
	Query	   *query = makeNode(Query);
	RangeTblRef *from = makeNode(RangeTblRef);
	RangeTblEntry *checked = copyObject(foreign);
	RangeTblEntry *heap_rte;
	Relation	heap;

	Assert(foreign->rtekind == RTE_RELATION && foreign->relkind == RELKIND_FOREIGN_TABLE);

	if (first_column >= 0 && first_column < COLUMN_BIT(InvalidAttrNumber))
		refuse("read system columns of", foreign->relid);

	heap = open_heap(foreign->relid);
	check_schema_usage(heap, foreign->checkAsUser);
	heap_rte = addRangeTableEntryForRelation(make_parsestate(NULL), heap, AccessShareLock,
											 NULL, inherit, true)->p_rte;
	heap_rte->checkAsUser = foreign->checkAsUser;
	query->targetList = build_targets(foreign, heap, heap_rte);
	table_close(heap, NoLock);

	/*
	 * The foreign table stays in the range table but not in the join tree, as
	 * a view does.  So it is locked and its privileges are checked, but it is
	 * never scanned.
	 */
	checked->inFromCl = false;
	checked->inh = false;
	checked->securityQuals = NIL;

	from->rtindex = 1;
	query->commandType = CMD_SELECT;
	query->querySource = QSRC_ORIGINAL;
	query->canSetTag = true;
	query->rtable = list_make2(heap_rte, checked);
	query->jointree = makeFromExpr(list_make1(from), NULL);
	query = linitial_node(Query, QueryRewrite(query));

	/* A policy may read foreign tables in its turn. */
	(void) expand_query(query);
	return query;
}

/*
 * Does the query read whole rows of a foreign table that has a dropped column?
 * Merging its subquery would turn them into ROW(), which IS NOT NULL then fails
 * on, for the NULL that stands in for that column.
 */
static bool
reads_rows_with_gaps(RangeTblEntry *rte, Query *subquery)
{
	ListCell   *cell;

	if (bms_is_member(COLUMN_BIT(InvalidAttrNumber), rte->selectedCols))
		foreach(cell, subquery->targetList)
			if (IsA(lfirst_node(TargetEntry, cell)->expr, Const))
				return true;
	return false;
}

static void
expand_range(RangeTblEntry *rte)
{
	Query	   *subquery = sift_heap_query(rte, rte->inh);
	ListCell   *cell;

	/* A stored view lacks the names of later columns, which a whole-row value needs. */
	for_each_from(cell, subquery->targetList, list_length(rte->eref->colnames))
		rte->eref->colnames = lappend(rte->eref->colnames,
									  makeString(lfirst_node(TargetEntry, cell)->resname));

	/* A barrier is not merged, and still lets plain comparisons reach the indexes. */
	rte->security_barrier = reads_rows_with_gaps(rte, subquery);
	rte->rtekind = RTE_SUBQUERY;
	rte->subquery = subquery;
	rte->relid = InvalidOid;
	rte->relkind = 0;
	rte->rellockmode = NoLock;
	rte->inh = false;
	rte->requiredPerms = 0;
	rte->checkAsUser = InvalidOid;
	rte->selectedCols = NULL;
}

static bool
is_foreign_range(RangeTblEntry *rte)
{
	return rte->rtekind == RTE_RELATION && rte->relkind == RELKIND_FOREIGN_TABLE &&
		sift_is_foreign_table(rte->relid);
}

static bool
expand_sublinks(Node *node, bool *found)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
	{
		*found |= expand_query((Query *) node);
		return false;
	}
	return expression_tree_walker(node, expand_sublinks, found);
}

static bool
expand_query(Query *query)
{
	bool		found = false;
	ListCell   *cell;

	check_stack_depth();
	foreach(cell, query->cteList)
		found |= expand_query(castNode(Query, lfirst_node(CommonTableExpr, cell)->ctequery));
	if (query->hasSubLinks)
		query_tree_walker(query, expand_sublinks, &found, QTW_IGNORE_RC_SUBQUERIES);

	foreach(cell, query->rtable)
	{
		RangeTblEntry *rte = lfirst_node(RangeTblEntry, cell);
		Index		index = foreach_current_index(cell) + 1;

		if (rte->rtekind == RTE_SUBQUERY)
			found |= expand_query(rte->subquery);
		if (rte->rtekind == RTE_FUNCTION)
			sift_note_function_range(rte);
		if (!is_foreign_range(rte))
			continue;
		if (index == query->resultRelation)
			refuse("write to", rte->relid);
		if (get_parse_rowmark(query, index) != NULL)
			sift_refuse_row_lock(rte->relid);

		/*
		 * A foreign table with inheritance children of its own is left to
		 * foreign_scan.c, so that the planner still adds those children.
		 */
		if (rte->inFromCl && !has_subclass(rte->relid))
		{
			expand_range(rte);
			found = true;
		}
	}
	return found;
}

/*
 * Replaces each of our foreign tables with a subquery on its heap table, in
 * place and at every level.  Returns whether it replaced any.  The plan then
 * depends on the role and on row_security, which the caller must record.
 *
 * This is cheap for a statement that has none.  Raises for a write or a row
 * lock on one, and as sift_heap_query() does.
 */
bool
sift_expand_foreign_tables(Query *query)
{
	return expand_query(query);
}
