/*
 * implication.h
 *	  Whether a statement wants only rows that a partial mirror holds.
 */
#ifndef SIFT_IMPLICATION_H
#define SIFT_IMPLICATION_H

#include "nodes/parsenodes.h"
#include "utils/relcache.h"

/*
 * A normalised statement, with the values that a fragment's parameters have in
 * one run.
 */
typedef struct SiftExecution
{
	Query	   *statement;
	List	   *parameters;		/* expressions */
	NullableDatum *values;		/* one for each */
} SiftExecution;

extern bool sift_conditions_imply(const SiftExecution *execution, Oid table, Relation leaf, Expr *predicate);

#endif							/* SIFT_IMPLICATION_H */
