/*
 * search_plan.c
 *	  Binding @@> and sift.score() to the options of the columns that they read.
 *
 * "key @@> query" becomes sift.matches(program, fields...), and a score becomes
 * sift.bm25() of the same arguments.  That happens once, ahead of both plans.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/namespace.h"
#include "catalog/partition.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_func.h"
#include "parser/parsetree.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "expr.h"
#include "reply.h"
#include "search.h"
#include "store.h"

#define BM25 "sift.bm25(_text,any)"
#define OPERATOR "sift.text_matches(text,text)"
#define PARSER "sift.parse_search(_text,bool,_text,_float8)"
#define SCORE "sift.score(text)"
#define SECTIONS "sift.sections(_text)"

/* What is known of one searched text. */
typedef struct Field
{
	char	   *name;
	bool		declared;
	bool		stem;
	bool		guarded;		/* row security or a barrier may hide rows */
	double		weight;
} Field;

typedef struct Binder
{
	List	   *levels;			/* the enclosing queries as they came, innermost first */
	SiftSearchUse *use;
} Binder;

/* The matches of a query level that read one text. */
typedef struct Scored
{
	Query	   *level;
	Node	   *text;
	List	   *matches;
} Scored;

static Node *bind_node(Node *node, Binder *binder);

static bool
is_function(Oid function, const char *signature)
{
	return function >= FirstNormalObjectId && strcmp(sift_signature(function), signature) == 0;
}

bool
sift_is_search_parser(Oid function)
{
	return is_function(function, PARSER);
}

static bool
is_call(Node *node, const char *signature)
{
	return IsA(node, FuncExpr) && is_function(((FuncExpr *) node)->funcid, signature);
}

/* The key and the query, or NIL if this is no match. */
static List *
match_operands(Node *node)
{
	if (IsA(node, OpExpr) && is_function(((OpExpr *) node)->opfuncid, OPERATOR))
		return ((OpExpr *) node)->args;
	if (IsA(node, ScalarArrayOpExpr) && is_function(((ScalarArrayOpExpr *) node)->opfuncid, OPERATOR))
		return ((ScalarArrayOpExpr *) node)->args;
	return is_call(node, OPERATOR) ? ((FuncExpr *) node)->args : NIL;
}

bool
sift_is_bm25(Oid function, void *context)
{
	return is_function(function, BM25);
}

static bool
is_search_function(Oid function, void *context)
{
	const char *signature = function >= FirstNormalObjectId ? sift_signature(function) : "";

	return strcmp(signature, OPERATOR) == 0 || strcmp(signature, SCORE) == 0 || strcmp(signature, BM25) == 0;
}

static bool
has_search(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, has_search, context, QTW_IGNORE_JOINALIASES);
	return check_functions_in_node(node, is_search_function, NULL) || expression_tree_walker(node, has_search, context);
}

static bool
has_sections(Node *key)
{
	return is_call(key, SECTIONS) && IsA(linitial(((FuncExpr *) key)->args), ArrayExpr) &&
		!((ArrayExpr *) linitial(((FuncExpr *) key)->args))->multidims;
}

/* Words do not depend on a collation. */
static List *
texts_of(Node *key)
{
	List	   *texts = NIL;
	ListCell   *cell;

	foreach(cell, has_sections(key) ? ((ArrayExpr *) linitial(((FuncExpr *) key)->args))->elements : list_make1(key))
	{
		Node	   *text = lfirst(cell);

		texts = lappend(texts, IsA(text, CollateExpr) ? (Node *) ((CollateExpr *) text)->arg : text);
	}
	return texts;
}

static void
read_declaration(Field *field, Oid table, const char *column)
{
	List	   *mirrors = lcons_oid(table, get_rel_relispartition(table) ? get_partition_ancestors(table) : NIL);
	Oid			store = get_relname_relid("definitions", get_namespace_oid("sift", false));
	char	   *options = NULL;
	JsonbContainer *json;
	ListCell   *cell;

	/* The answer depends on the definition, so this is worth waiting for.  The topmost mirror holds the partitions. */
	LockRelationOid(store, AccessShareLock);
	for (int i = list_length(mirrors) - 1; i >= 0 && options == NULL; i--)
		options = sift_read_definition(list_nth_oid(mirrors, i));
	UnlockRelationOid(store, AccessShareLock);
	if (options == NULL)
		return;
	json = &DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum(options)))->root;
	if (!sift_reply_has(json, "search"))
		return;
	foreach(cell, sift_reply_objects(json, "search"))
	{
		if (!sift_reply_is(lfirst(cell), "column", column))
			continue;
		field->declared = true;
		field->stem = sift_reply_has(json, "stemmer");
		field->weight = sift_reply_number(lfirst(cell), "weight");
	}
}

/* Follows a column through joins, views, subqueries and CTEs to its table. */
static void
trace_column(Field *field, Node *node, List *levels)
{
	Var		   *var;
	RangeTblEntry *range;
	Query	   *below = NULL;
	TargetEntry *target;
	ListCell   *cell;

	check_stack_depth();
	while (node != NULL && (IsA(node, RelabelType) || IsA(node, CollateExpr)))
		node = (Node *) (IsA(node, RelabelType) ? ((RelabelType *) node)->arg : ((CollateExpr *) node)->arg);
	if (node == NULL || !IsA(node, Var) || ((Var *) node)->varattno < 1)
		return;
	var = (Var *) node;
	levels = list_copy_tail(levels, var->varlevelsup);
	range = rt_fetch(var->varno, ((Query *) linitial(levels))->rtable);
	field->guarded |= range->securityQuals != NIL || range->security_barrier;
	if (field->name == NULL && (range->rtekind == RTE_RELATION || var->varattno <= list_length(range->eref->colnames)))
		field->name = get_rte_attribute_name(range, var->varattno);

	if (range->rtekind == RTE_RELATION)
		read_declaration(field, range->relid, get_attname(range->relid, var->varattno, false));
	else if (range->rtekind == RTE_JOIN)
		trace_column(field, list_nth(range->joinaliasvars, var->varattno - 1), levels);
	else if (range->rtekind == RTE_SUBQUERY)
		below = range->subquery;
	else if (range->rtekind == RTE_CTE && !range->self_reference)
	{
		levels = list_copy_tail(levels, range->ctelevelsup);
		foreach(cell, ((Query *) linitial(levels))->cteList)
			if (strcmp(((CommonTableExpr *) lfirst(cell))->ctename, range->ctename) == 0)
				below = (Query *) ((CommonTableExpr *) lfirst(cell))->ctequery;
	}
	if (below == NULL || below->setOperations != NULL)
		return;
	target = get_tle_by_resno(below->returningList ? below->returningList : below->targetList, var->varattno);
	if (target != NULL)
		trace_column(field, (Node *) target->expr, lcons(below, levels));
}

static Node *
make_call(char *name, Oid type, List *args)
{
	Oid			function = LookupFuncName(list_make2(makeString("sift"), makeString(name)), -1, NULL, false);

	return (Node *) makeFuncExpr(function, type, args, type == TEXTARRAYOID ? DEFAULT_COLLATION_OID : InvalidOid,
								 DEFAULT_COLLATION_OID, COERCE_EXPLICIT_CALL);
}

static Node *
make_array(Oid element, List *items)
{
	ArrayExpr  *array = makeNode(ArrayExpr);

	array->array_typeid = get_array_type(element);
	array->array_collid = get_typcollation(element);
	array->element_typeid = element;
	array->elements = items;
	array->location = -1;
	return (Node *) array;
}

/* The program, then the texts.  *whole says what holds for all the texts, or for "guarded" any. */
static List *
bind_arguments(Node *match, Binder *binder, Field *whole)
{
	Node	   *key = linitial(match_operands(match));
	Node	   *queries = bind_node(lsecond(match_operands(match)), binder);
	List	   *texts = NIL;
	List	   *names = NIL;
	List	   *weights = NIL;
	Node	   *program;
	ListCell   *cell;

	*whole = (Field) {.declared = true,.stem = true};
	foreach(cell, texts_of(key))
	{
		Field		field = {.weight = 1};
		Node	   *text = bind_node(lfirst(cell), binder);

		trace_column(&field, lfirst(cell), binder->levels);
		whole->declared &= field.declared;
		whole->stem &= field.stem;
		whole->guarded |= field.guarded;
		texts = lappend(texts, text);
		if (!has_sections(key))
			continue;
		names = lappend(names, makeConst(TEXTOID, -1, DEFAULT_COLLATION_OID, -1,
										 CStringGetTextDatum(field.name ? field.name : ""), false, false));
		weights = lappend(weights, makeConst(FLOAT8OID, -1, InvalidOid, sizeof(float8),
											 Float8GetDatum(field.weight), false, FLOAT8PASSBYVAL));
	}
	if (texts == NIL || list_length(texts) > SIFT_MAX_FIELDS)
		ereport(ERROR, (errcode(ERRCODE_TOO_MANY_ARGUMENTS),
						errmsg("sift.sections() takes from 1 to %d texts", SIFT_MAX_FIELDS)));

	program = make_call("parse_search", TEXTARRAYOID,
						list_make4(IsA(match, ScalarArrayOpExpr) ? queries : make_array(TEXTOID, list_make1(queries)),
								   makeBoolConst(whole->stem, false),
								   make_array(TEXTOID, names), make_array(FLOAT8OID, weights)));
	/* Left as a call it travels as a parameter, so searches for different words share one translation. */
	return lcons(program, texts);
}

void
sift_refuse_search(const char *message, const char *hint)
{
	ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED), errmsg("%s", message), errhint("%s", hint)));
}

static Node *
bind_match(Node *match, Binder *binder)
{
	Field		whole;
	List	   *args = bind_arguments(match, binder, &whole);

	if (IsA(match, ScalarArrayOpExpr) && !((ScalarArrayOpExpr *) match)->useOr)
		sift_refuse_search("@@> ALL is not supported", "Join the queries with AND.");
	binder->use->declared |= whole.declared;
	return make_call("matches", BOOLOID, args);
}

/* The same column has other names above a join. */
static bool
is_same_text(Query *level, Node *a, Node *b)
{
	return equal(flatten_join_alias_vars(level, a), flatten_join_alias_vars(level, b));
}

static bool
collect_matches(Node *node, Scored *scored)
{
	Node	   *key;
	bool		reads;
	ListCell   *cell;

	if (node == NULL || IsA(node, Query) || is_notclause(node))
		return false;
	if (match_operands(node) == NIL)
		return expression_tree_walker(node, collect_matches, scored);
	key = linitial(match_operands(node));
	reads = is_same_text(scored->level, key, scored->text);
	foreach(cell, texts_of(key))
		reads |= is_same_text(scored->level, lfirst(cell), scored->text);
	if (reads)
		scored->matches = list_append_unique(scored->matches, node);
	return false;
}

static bool
depends_on_rows(Node *node, void *context)
{
	if (node == NULL)
		return false;
	return IsA(node, Var) || IsA(node, SubLink) || (IsA(node, Param) && ((Param *) node)->paramkind != PARAM_EXTERN) ||
		expression_tree_walker(node, depends_on_rows, context);
}

/* The sum over the level's matches that read the text. */
static Node *
bind_score(FuncExpr *call, Binder *binder)
{
	Scored		scored = {linitial(binder->levels), linitial(call->args), NIL};
	Query	   *statement = llast(binder->levels);
	Node	   *sum = NULL;
	ListCell   *cell;

	if ((statement->commandType != CMD_SELECT && statement->commandType != CMD_INSERT) ||
		statement->hasModifyingCTE || statement->rowMarks != NIL || scored.level->rowMarks != NIL)
		sift_refuse_search("sift.score() cannot be used in a statement that changes or locks rows",
						   "Rank in a SELECT, and then change the rows by their keys.");
	collect_matches((Node *) scored.level->jointree, &scored);
	if (scored.matches == NIL)
		sift_refuse_search("sift.score() needs a match on the same column in the same query level",
						   "Add WHERE column @@> 'query', or select the score in the subquery that has it.");

	foreach(cell, scored.matches)
	{
		Field		whole;
		Node	   *score = make_call("bm25", FLOAT8OID, bind_arguments(lfirst(cell), binder, &whole));

		if (depends_on_rows(lsecond(match_operands(lfirst(cell))), NULL))
			sift_refuse_search("sift.score() needs a search query that comes from no column or subquery",
							   "Pass the query as a parameter, or to a function that ranks.");
		if (!whole.declared)
			sift_refuse_search("sift.score() needs a search sidecar on each column of the match",
							   "Run: sift add TABLE --search COLUMN");
		if (whole.guarded)
			sift_refuse_search("sift.score() cannot be used under row security or through a security barrier",
							   "A score depends on the words of every row, hidden ones too. Order the matches by a column.");
		sum = sum == NULL ? score : (Node *) makeFuncExpr(F_FLOAT8PL, FLOAT8OID, list_make2(sum, score),
														  InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL);
	}
	binder->use->scored = true;
	return sum;
}

static Node *
bind_node(Node *node, Binder *binder)
{
	if (node == NULL)
		return NULL;
	if (IsA(node, Query))
	{
		Binder		inner = {lcons(node, list_copy(binder->levels)), binder->use};

		return (Node *) sift_group_by_scores(query_tree_mutator((Query *) node, bind_node, &inner, 0));
	}
	if (match_operands(node) != NIL)
		return bind_match(node, binder);
	if (is_call(node, SCORE))
		return bind_score((FuncExpr *) node, binder);
	/* The server would compute it, without the checks of bind_score(). */
	if (check_functions_in_node(node, sift_is_bm25, NULL))
		sift_refuse_search("sift.bm25() cannot be called directly", "Use sift.score().");
	return expression_tree_mutator(node, bind_node, binder);
}

Query *
sift_bind_search(Query *statement, SiftSearchUse *use)
{
	Binder		binder = {NIL, use};

	*use = (SiftSearchUse) {false, false};
	return has_search((Node *) statement, NULL) ? (Query *) bind_node((Node *) statement, &binder) : statement;
}
