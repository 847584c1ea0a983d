/*
 * search_program.h
 *	  Running a parsed query on one row: what matching and scoring share.
 */
#ifndef SIFT_SEARCH_PROGRAM_H
#define SIFT_SEARCH_PROGRAM_H

#include "search.h"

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

/* What a row has of a term, or of the whole query.  The score is 0 unless it is found. */
typedef struct SiftHit
{
	bool		found;
	double		score;
} SiftHit;

typedef SiftHit (*SiftTermTest) (const SiftStep *term, const SiftWords *words, void *arg);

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

/* What BM25 needs to know of one field's texts, for one program. */
typedef struct SiftStatistics SiftStatistics;

/* search_bm25.c */
extern SiftStatistics *sift_begin_statistics(const SiftProgram *program, int field);
extern void sift_count_text(SiftStatistics *statistics, text *document, MemoryContext scratch);
extern double sift_score_term(const SiftStatistics *statistics, const SiftStep *term, const SiftWords *words,
							  MemoryContext scratch);

/* search_program.c */
extern bool sift_term_is_at(const SiftStep *term, const SiftWords *words, int position, MemoryContext scratch);
extern SiftProgram *sift_read_program(ArrayType *lines, int nfields);
extern SiftHit sift_run_program(const SiftProgram *program, const NullableDatum *texts, SiftTermTest test, void *arg);
extern bool sift_is_textless(const SiftProgram *program, const NullableDatum *texts);
extern SiftHit sift_find_term(const SiftStep *term, const SiftWords *words, void *scratch);

#endif							/* SIFT_SEARCH_PROGRAM_H */
