/*
 * search_term.h
 *	  What the two halves of the query parser share.
 */
#ifndef SIFT_SEARCH_TERM_H
#define SIFT_SEARCH_TERM_H

#include "search.h"

#define SIFT_SPACES " \t\n\r\f\v"

/* In place of a field's number: every field that the query gives a weight. */
#define SIFT_EVERY_FIELD (-1)

typedef struct SiftParser
{
	SiftFields	stemmed;
	int			nfields;		/* 1 for a plain text, which has no names */
	List	   *names;
	double		weights[SIFT_MAX_FIELDS];
	bool		searched[SIFT_MAX_FIELDS];

	const char *query;
	const char *next;
	int			terms;
	int			regex_size;
	List	   *steps;
} SiftParser;

extern void sift_syntax_error(SiftParser *parser, const char *at, const char *problem) pg_attribute_noreturn();
extern void sift_add_step(SiftParser *parser, char operation, int number, double weight, char *text);

/* Joins the last operands into one.  Returns whether there were any. */
extern bool sift_combine_operands(SiftParser *parser, char operation, int operands);

/* The length of the word, wildcard or keyword that starts here. */
extern int	sift_token_length(const char *text);

/* Reads a term of any form.  Returns false, and adds no step, if it has no letters. */
extern bool sift_parse_term(SiftParser *parser, int field);

#endif							/* SIFT_SEARCH_TERM_H */
