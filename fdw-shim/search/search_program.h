/*
 * search_program.h
 *	  Running a parsed query on one row: what matching and scoring share.
 */
#ifndef SIFT_SEARCH_PROGRAM_H
#define SIFT_SEARCH_PROGRAM_H

#include "search.h"

/* search_match.c */

/* Which of the rows that do not match give NULL instead of false. */
typedef enum SiftNulls
{
	SIFT_NULLS_TEXTLESS,
	SIFT_NULLS_ALL,
	SIFT_NULLS_NONE
} SiftNulls;

typedef struct SiftProgram
{
	SiftStep   *steps;			/* only terms and operators, which leave one result */
	int			count;
	int			nfields;
	bool		stems[SIFT_MAX_FIELDS];
	SiftNulls	nulls;
} SiftProgram;

/* Any user can pass an array, so this raises unless it is a sound program over so many fields. */
extern SiftProgram *sift_read_program(ArrayType *lines, int nfields);

/* What a row has of a term, or of the whole query.  The score is 0 unless it is found. */
typedef struct SiftHit
{
	bool		found;
	double		score;
} SiftHit;

typedef SiftHit (*SiftTermTest) (const SiftStep *term, const SiftWords *words, void *arg);

/* Analyses the row's texts, one for each field, and combines what the test says of each term. */
extern SiftHit sift_run_program(const SiftProgram *program, const NullableDatum *texts, SiftTermTest test, void *arg);

/* The test that gives no score.  Its argument is a scratch context. */
extern SiftHit sift_find_term(const SiftStep *term, const SiftWords *words, void *scratch);

/* Whether all the row's texts are NULL. */
extern bool sift_is_textless(const SiftProgram *program, const NullableDatum *texts);

/* Whether the term stands at this position.  The scratch context is reset. */
extern bool sift_term_is_at(const SiftStep *term, const SiftWords *words, int position, MemoryContext scratch);

static inline bool
sift_is_term(const SiftStep *step)
{
	return step->operation != SIFT_ALL && step->operation != SIFT_ANY && step->operation != SIFT_NOT;
}

/* A literal term spells its words out.  The others are patterns. */
static inline bool
sift_is_literal(const SiftStep *term)
{
	return term->operation == SIFT_WORD || term->operation == SIFT_PHRASE;
}

/* search_bm25.c */

/* What BM25 needs to know of one field's texts, for one program. */
typedef struct SiftStatistics SiftStatistics;

/* They live in the current memory context, and grow by at most 513 words for each pattern. */
extern SiftStatistics *sift_begin_statistics(const SiftProgram *program, int field);

/* Adds one text.  It leaves garbage in the current memory context, and resets the scratch one. */
extern void sift_count_text(SiftStatistics *statistics, text *document, MemoryContext scratch);

/* What a term of the statistics' program and field adds to the score of a text that has it. */
extern double sift_score_term(const SiftStatistics *statistics, const SiftStep *term, const SiftWords *words,
							  MemoryContext scratch);

#endif							/* SIFT_SEARCH_PROGRAM_H */
