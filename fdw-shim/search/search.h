/*
 * search.h
 *	  Full-text search: the one analyzer and query parser of both plans.
 */
#ifndef SIFT_SEARCH_H
#define SIFT_SEARCH_H

#include "lib/stringinfo.h"
#include "nodes/plannodes.h"
#include "utils/array.h"

#define SIFT_MAX_FIELDS 32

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
	SIFT_ANALYZER = 'a',		/* first; the number says whether it stems */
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
extern Datum sift_make_program(ArrayType *list, bool stem, ArrayType *names, ArrayType *weights);

/* search_match.c.  For any term but a phrase. */
extern bool sift_term_accepts(const SiftStep *term, const char *word);

/* search_plan.c */

typedef struct SiftSearchUse
{
	bool		declared;		/* a match reads columns that have a search sidecar */
	bool		scored;			/* so only the server can answer */
} SiftSearchUse;

/* The statement with each @@> and sift.score() bound to its columns' options.  Cheap if it has none. */
extern Query *sift_bind_search(Query *statement, SiftSearchUse *use);

/* It is safe to call even for a plain EXPLAIN. */
extern bool sift_is_search_parser(Oid function);

/* As check_functions_in_node() calls it. */
extern bool sift_is_bm25(Oid function, void *context);

extern void sift_refuse_search(const char *message, const char *hint) pg_attribute_noreturn();

/* search_group.c.  For a query level that has just been bound. */
extern Query *sift_group_by_scores(Query *level);

/* search_inline.c */

extern bool sift_has_unbound_match(PlannedStmt *plan);

extern void sift_init_search(void);

#endif							/* SIFT_SEARCH_H */
