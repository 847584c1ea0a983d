/*
 * normalize.h
 *	  Fewer ways to say the same thing, before a query is serialised.
 */
#ifndef SIFT_NORMALIZE_H
#define SIFT_NORMALIZE_H

#include "nodes/parsenodes.h"

/*
 * Returns an equivalent query without join alias Vars, simple CASE, named or
 * default arguments, or tests on row constructors.  It may share parts with
 * the original, which is left as it was.
 */
extern Query *sift_normalize(Query *query);

#endif							/* SIFT_NORMALIZE_H */
