/*
 * search_plan.h
 *	  What the files that bind and plan a search share.
 *
 * Many functions here take an expression with its "levels": the query that it
 * stands in, and then the queries around that one, from the inside out.
 */
#ifndef SIFT_SEARCH_PLAN_H
#define SIFT_SEARCH_PLAN_H

#include "search.h"

/* search_calls.c */

typedef enum SiftSearchFunction
{
	SIFT_FN_OTHER,

	/* What users write. */
	SIFT_FN_TEXT_MATCHES,
	SIFT_FN_SCORE,
	SIFT_FN_SECTIONS,
	SIFT_FN_STEMMED,
	SIFT_FN_UNSTEMMED,

	/* What binding makes of it. */
	SIFT_FN_PARSE_SEARCH,
	SIFT_FN_PARSE_FIELDS,
	SIFT_FN_MATCHES,
	SIFT_FN_BM25,

	/* What the normal plan has in place of sift.bm25(). */
	SIFT_FN_HEAP_SCORE
} SiftSearchFunction;

extern SiftSearchFunction sift_search_function(Oid function);

/* InvalidOid if the extension's SQL objects lack it, as they do until they are updated. */
extern Oid	sift_search_function_oid(SiftSearchFunction function);

extern bool sift_plan_calls(PlannedStmt *plan, SiftSearchFunction function);
extern bool sift_is_call(Node *node, SiftSearchFunction function);
extern Node *sift_make_call(SiftSearchFunction function, List *args);

/* The key and the query of @@> in any of its spellings, or NIL if the node is something else. */
extern List *sift_match_operands(Node *node);

/* Whether the node is a match whose key calls sift.stemmed().  The node may be NULL. */
extern bool sift_asks_for_stems(Node *node);

/* Calls the visitor for each node of a statement, parents first.  It may change the node in place. */
typedef void (*SiftVisitor) (Node *node, List *levels, void *arg);
extern void sift_visit_statement(Query *statement, SiftVisitor visitor, void *arg);

/* search_declared.c */

typedef struct SiftDeclaration
{
	bool		indexed;		/* the table's mirror has a search sidecar for the column */
	bool		stem;
	double		weight;
} SiftDeclaration;

/* What holds for the table's own rows.  A foreign table of sift's stands for its heap table. */
extern SiftDeclaration sift_declaration_of(Oid table, const char *column);

/* The tables that hold the rows of one table and its descendants, by how they match a column. */
typedef struct SiftDescendants
{
	List	   *stemmed;
	List	   *unstemmed;
} SiftDescendants;

/* Both lists are empty if the table's own declaration is known to hold for all. */
extern SiftDescendants sift_table_descendants(Oid table, const char *column);

/* search_trace.c */

typedef enum SiftStemming
{
	SIFT_STEMS_NO_COLUMN,		/* a plain value, which matches whole words */
	SIFT_STEMS_NEUTRAL,			/* NULL, or a recursive CTE's own column: it goes along with the other rows */
	SIFT_STEMS_NEVER,
	SIFT_STEMS_BY_ROW,			/* its rows come from stemmed columns and from others */
	SIFT_STEMS_ALWAYS
} SiftStemming;

/* A column that the statement scans: a table's, or that of a security barrier view. */
typedef struct SiftSourceColumn
{
	RangeTblEntry *range;
	Var		   *column;
} SiftSourceColumn;

/* What is known of one searched text. */
typedef struct SiftOrigin
{
	char	   *name;			/* as a field; NULL for an expression */
	SiftStemming stemming;
	double		weight;
	bool		indexed;		/* it is one table's column, which has a sidecar */
	List	   *sources;
	bool		computed;		/* some of its values are not simply those of a source */
	bool		guarded;		/* row security or a barrier may hide rows of a source */
	bool		merged;			/* it has passed through a set operation, a grouping or DISTINCT */
	bool		via_cte;
	bool		intersected;	/* INTERSECT has joined a stemmed column to another kind */
} SiftOrigin;

/* Follows a text to its tables.  What the result depends on is recorded in the root. */
extern SiftOrigin sift_trace_text(Node *text, List *levels, PlannerInfo *root);

/* For a column of the first level's result. */
extern SiftStemming sift_trace_output(List *levels, AttrNumber column, PlannerInfo *root);

/* The operands whose words may end up in the expression's value. */
extern List *sift_text_operands(Node *expr);

/* The expression without the casts and COLLATE clauses that leave its text as it is. */
extern Node *sift_strip_casts(Node *expr);

/* The levels of the subquery or CTE that a range of the first level reads.  NIL for any other range. */
extern List *sift_levels_below(RangeTblEntry *range, List *levels);

/* The levels of the query that the planner is at work on. */
extern List *sift_levels_of_root(PlannerInfo *root);

/* The target list, or the RETURNING list of a statement that writes. */
extern List **sift_outputs_of(Query *query);

/* The queries that are the operands of a set operation. */
extern List *sift_arms_of(Query *query, Node *operation);

extern bool sift_is_grouped(Query *query);

/* The tables that a range of a level reads, if they may differ in how they match the column. */
extern SiftDescendants sift_range_descendants(RangeTblEntry *range, AttrNumber column);

/* search_propagate.c */

/* Adds columns to the subqueries of one statement.  Start with the other members zeroed. */
typedef struct SiftHiddenColumns
{
	PlannerInfo *root;
	List	   *propagated;
	List	   *widened;
} SiftHiddenColumns;

/* An expression for the table that a row comes from.  The text must have one source, and not be merged. */
extern Node *sift_propagate_leaf(SiftHiddenColumns *additions, Node *text, List *levels);

/* An expression for whether a row's text matches by stems.  Raises if that cannot be told. */
extern Node *sift_propagate_stemming(SiftHiddenColumns *additions, Node *text, List *levels);

extern void sift_refuse_mixed_stemming(void) pg_attribute_noreturn();

/* search_hidden.c */

/* Appends a result column with this constant, in each arm too.  Returns its number. */
extern AttrNumber sift_add_hidden_column(SiftHiddenColumns *additions, Query *query, Const *value);

/* The statement is not valid after sift_add_hidden_column() until this has been called. */
extern Query *sift_finish_hidden_columns(SiftHiddenColumns *additions, Query *statement);

/* search_bind.c */

/* A stand-in for the planner's state, good for inlining functions and for collecting dependencies. */
extern PlannerInfo *sift_make_dummy_root(Query *statement);

/* Whether the tree has a match or a score that is not bound. */
extern bool sift_has_search(Node *tree);

/* Binds a statement that has been rewritten with the help of the root. */
extern Query *sift_bind_with_root(Query *statement, PlannerInfo *root, SiftSearchUse *use);

/* Binds one match in a query that the planner is at work on. */
extern Node *sift_bind_planned_match(Node *match, PlannerInfo *root);

/* The list cells that say whether a parser's fields stem.  A NULL constant stands for what differs by row. */
extern List *sift_stemming_cells(FuncExpr *parser);
extern bool sift_stemming_is_pending(Node *stemming);

/* search_group.c.  For a query level that has just been bound. */
extern Query *sift_aggregate_search(Query *level);

/* search_inline.c.  The query of a function in FROM, or NULL if the planner would not inline it. */
extern Query *sift_function_query(RangeTblEntry *range, PlannerInfo *root);
extern bool sift_is_sql_function(Oid function, void *context);

/* search_late.c */

/* Whether all the text's rows are to match by stems.  Raises if they should differ. */
extern bool sift_require_uniform_stemming(const SiftOrigin *origin);

/* Binds the matches of a level that did not pass through the planner hook.  The path may be NULL. */
extern void sift_bind_late(PlannerInfo *root, Path *path);

/* For a plan that was finished before the library was loaded, and that has not begun to run. */
extern void sift_mark_stems_late(PlannedStmt *plan);

/* search_stored.c.  Raises if a new constraint or trigger would match a stemmed column by whole words. */
extern void sift_check_new_object(Oid catalog, Oid object);

/* search_corpus.c */

/* For each field of a score, the list of the queries that give its texts. */
extern List *sift_read_corpora(Datum corpora);

/* The same query of a corpus, over just one of its table's descendants. */
extern Query *sift_leaf_query(Query *query, Oid leaf);

#endif							/* SIFT_SEARCH_PLAN_H */
