/*
 * search.h
 *	  Full-text search: the one analyzer and query parser of both plans.
 *
 * The left operand of @@> is the "key".  It is one text, or several in
 * sift.sections(), and each text is a "field".  The right operand is the
 * search query, which search_parse.c turns into a "program".  Before a
 * statement is planned, search_bind.c "binds" each match: it finds the columns
 * behind the key, and so whether they are matched by stems. docs/search.md
 * describes what users see.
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

typedef struct SiftWords
{
	char	  **items;
	int			count;
} SiftWords;

/*
 * A parsed query is a program in postfix order, as a text[] whose elements are
 * "operation number weight text".  sidecars/search/program.ts reads it too.
 */
typedef enum SiftOperation
{
	SIFT_ANALYZER = 'a',		/* always first; its number says whether all fields stem */
	SIFT_STEMMED_FIELD = 's',	/* one field stems; the server takes no such program */
	SIFT_WORD = 'w',			/* a term's number is its field */
	SIFT_PHRASE = 'p',			/* words with spaces between them */
	SIFT_WILDCARD = 'l',		/* a LIKE pattern */
	SIFT_REGEX = 'r',
	SIFT_FUZZY = 'f',			/* a digit for the edits, then the word */
	SIFT_ALL = '&',				/* of this number of operands */
	SIFT_ANY = '|',
	SIFT_NOT = '!',				/* only as an operand of SIFT_ALL */
	SIFT_UNKNOWN = 'u',			/* a query was NULL, so a row that does not match gives NULL */
	SIFT_NO_QUERY = 'n'			/* an empty list, which not even NULL matches */
} SiftOperation;

typedef struct SiftStep
{
	char		operation;
	int			number;
	double		weight;
	char	   *text;
} SiftStep;

/* What binding has found out about a statement. */
typedef struct SiftSearchUse
{
	bool		declared;		/* a match reads columns that have a search sidecar */
	bool		scored;			/* it has a score, and so needs sift_expand_scores() */
	const char *heap_score;		/* why the server must not compute one of the scores, or NULL */
	bool		calls_sql;		/* it calls an SQL function, which the planner may inline */
	PlannerInfo *root;			/* collects what the binding depends on; NULL if nothing was bound */
} SiftSearchUse;

/* search_bind.c */
extern Query *sift_bind_search(Query *statement, SiftSearchUse *use);
extern void sift_note_search_dependencies(PlannedStmt *plan, const SiftSearchUse *use);

/* search_calls.c */
extern bool sift_is_search_parser(Oid function);

/* search_corpus.c */
extern Query *sift_expand_scores(Query *statement);

/* search_hooks.c */
extern void sift_init_search(void);

/* search_inline.c */
extern bool sift_has_unbound_search(PlannedStmt *plan);
extern Query *sift_bind_inlined_search(Query *statement, SiftSearchUse *use);

/* search_parse.c */
extern Datum sift_make_program(ArrayType *list, SiftFields stemmed, ArrayType *names, ArrayType *weights);

/* search_postings.c */
extern char *sift_list_postings(text *document, bool stem);

/* search_program.c */
extern bool sift_term_accepts(const SiftStep *term, const char *word);

/* search_words.c */
extern char *sift_fold_letters(const char *text);
extern SiftWords sift_split_words(const char *text, int length, bool stem, const char *keep);
extern char *sift_analyzer_name(bool stem);

#endif							/* SIFT_SEARCH_H */
