/*
 * exclusion.h
 *	  The columns whose values must not leave PostgreSQL.
 */
#ifndef SIFT_EXCLUSION_H
#define SIFT_EXCLUSION_H

#include "nodes/bitmapset.h"

/*
 * The numbers of the table's columns that it or any of its ancestors excludes,
 * as of now rather than of a snapshot.  Raises if that cannot be read.
 */
extern Bitmapset *sift_excluded_columns(Oid table);

#endif							/* SIFT_EXCLUSION_H */
