/*
 * search.h
 *	  Full-text search: the one analyzer and query parser of both plans.
 */
#ifndef SIFT_SEARCH_H
#define SIFT_SEARCH_H

#include "lib/stringinfo.h"
#include "nodes/pathnodes.h"
#include "nodes/plannodes.h"
#include "utils/array.h"

#define SIFT_MAX_FIELDS 32

/* A set of fields, with a bit for each. */
typedef uint32 SiftFields;

#define SIFT_ALL_FIELDS PG_UINT32_MAX

/* search_words.c */

typedef struct SiftWords
{
	char	  **items;
	int			count;
} SiftWords;

/* A text's folded words, in order.  The ASCII characters in "keep" count as letters. */
extern SiftWords sift_split_words(const char *text, int length, bool stem, const char *keep);

/* The text with its letters outside ASCII folded, and nothing else changed. */
extern char *sift_fold_letters(const char *text);

/* Differs whenever the words of some text might. */
extern char *sift_analyzer_name(bool stem);

/* "length;word,count,position position;word,...", as sidecars/search/tables.ts reads it. */
extern char *sift_list_postings(text *document, bool stem);

/*
 * A parsed query is a program in postfix order, as a text[] whose elements are
 * "operation number weight text".  sidecars/search/program.ts reads it too.
 */
typedef enum SiftOperation
{
	SIFT_ANALYZER = 'a',		/* first; the number says whether all fields stem */
	SIFT_STEMMED_FIELD = 's',	/* where only some do; the server takes no such program */
	SIFT_WORD = 'w',			/* a term's number is its field */
	SIFT_PHRASE = 'p',			/* words with spaces between them */
	SIFT_WILDCARD = 'l',		/* a LIKE pattern */
	SIFT_REGEX = 'r',
	SIFT_FUZZY = 'f',			/* a digit for the edits, then the word */
	SIFT_ALL = '&',				/* of this number of operands */
	SIFT_ANY = '|',
	SIFT_NOT = '!',				/* only as an operand of SIFT_ALL */
	SIFT_UNKNOWN = 'u',			/* a query was NULL, so what fails to match is too */
	SIFT_NO_QUERY = 'n'			/* an empty list, which not even NULL matches */
} SiftOperation;

typedef struct SiftStep
{
	char		operation;
	int			number;
	double		weight;
	char	   *text;
} SiftStep;

/* search_parse.c.  A program for any of the queries, over fields with these names and weights. */
extern Datum sift_make_program(ArrayType *list, SiftFields stemmed, ArrayType *names, ArrayType *weights);

/* search_match.c.  For any term but a phrase. */
extern bool sift_term_accepts(const SiftStep *term, const char *word);

/* search_bind.c */

typedef struct SiftSearchUse
{
	bool		declared;		/* a match reads columns that have a search sidecar */
	bool		scored;			/* so each plan of it needs sift_expand_scores() */
	const char *heap_score;		/* why the server must not compute one of the scores, or NULL */
	bool		calls_sql;		/* it calls an SQL function, which the planner may inline */
	PlannerInfo *root;			/* collects what the binding depends on; NULL if nothing was bound */
} SiftSearchUse;

/*
 * A copy of the statement with each @@> and sift.score() bound to its columns'
 * options.  If it has none, this is cheap and returns the statement itself.
 */
extern Query *sift_bind_search(Query *statement, SiftSearchUse *use);

/* Has the plan made again when something changes that the binding has read. */
extern void sift_note_search_dependencies(PlannedStmt *plan, const SiftSearchUse *use);

/* It is safe to call even for a plain EXPLAIN. */
extern bool sift_is_search_parser(Oid function);

/* search_corpus.c */

/*
 * Makes the scores of a bound statement ones that PostgreSQL can compute.  It
 * scribbles on the statement, and the result is only for the planner.  Declines
 * if the statement has been split where a score needs more than the fragment gives.
 */
extern Query *sift_expand_scores(Query *statement);

/* search_inline.c */

/* Whether the plan has a match or a score that an inlined function has brought in. */
extern bool sift_has_unbound_search(PlannedStmt *plan);

/* Like sift_bind_search(), but it first inlines the functions that search their arguments. */
extern Query *sift_bind_inlined_search(Query *statement, SiftSearchUse *use);

/* search_hooks.c */

extern void sift_init_search(void);

#endif							/* SIFT_SEARCH_H */
