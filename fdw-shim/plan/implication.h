/*
 * implication.h
 *	  Whether a statement wants only rows that a partial mirror holds.
 */
#ifndef SIFT_IMPLICATION_H
#define SIFT_IMPLICATION_H

#include "nodes/parsenodes.h"
#include "utils/relcache.h"

/* A normalised statement, as one run of one of its fragments has it. */
typedef struct SiftExecution
{
	Query	   *statement;
	List	   *parameters;		/* expressions */
	NullableDatum *values;		/* one for each */
} SiftExecution;

/* Does every scan of the table discard the leaf's rows that fail the predicate? */
extern bool sift_conditions_imply(const SiftExecution *execution, Oid table, Relation leaf, Expr *predicate);

#endif							/* SIFT_IMPLICATION_H */
