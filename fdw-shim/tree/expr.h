/*
 * expr.h
 *	  Facts about the expressions of a normalised query.
 */
#ifndef SIFT_EXPR_H
#define SIFT_EXPR_H

#include "nodes/parsenodes.h"

/* The expressions directly under this one, outside any subquery. */
extern List *sift_operands(Node *expr);

/*
 * NULL if the node's value follows from its operands alone.  Otherwise a noun
 * phrase for it: it is volatile, returns a set, or reads the query's rows.
 */
extern const char *sift_impurity(Node *expr);

/* Is it pure throughout, so that it can be evaluated outside the plan? */
extern bool sift_is_standalone(Node *expr);

/* "name(argument types)", as protocol/tree.ts spells it. */
extern char *sift_signature(Oid function);

/* Do these SortGroupClauses use only their types' default operators? */
extern bool sift_has_default_operators(List *clauses, List *targets);

#endif							/* SIFT_EXPR_H */
