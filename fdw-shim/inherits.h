/*
 * inherits.h
 *	  A table's parents, which PostgreSQL has no function for.
 */
#ifndef SIFT_INHERITS_H
#define SIFT_INHERITS_H

#include "nodes/pg_list.h"

extern List *sift_parents_of(Oid table);

#endif							/* SIFT_INHERITS_H */
