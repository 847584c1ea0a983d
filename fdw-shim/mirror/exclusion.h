/*
 * exclusion.h
 *	  The columns whose values must not leave PostgreSQL.
 */
#ifndef SIFT_EXCLUSION_H
#define SIFT_EXCLUSION_H

#include "nodes/bitmapset.h"
#include "utils/relcache.h"

/*
 * The attribute numbers that the table's mirror, or that of a table it is a
 * partition of, excludes as of now.  Raises rather than guess.
 */
extern Bitmapset *sift_excluded_columns(Relation table);

#endif							/* SIFT_EXCLUSION_H */
