/*
 * predicate.h
 *	  The condition that the rows of a partial mirror meet.
 */
#ifndef SIFT_PREDICATE_H
#define SIFT_PREDICATE_H

#include "nodes/primnodes.h"
#include "utils/relcache.h"

/* The table's place in a predicate's range table. */
#define SIFT_PREDICATE_VARNO 1

extern Expr *sift_bind_predicate(Relation table, const char *text);
extern Expr *sift_manifest_predicate(const char *manifest);

#endif							/* SIFT_PREDICATE_H */
