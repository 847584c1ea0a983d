/*
 * exclusion.h
 *	  The columns whose values must not leave PostgreSQL.
 */
#ifndef SIFT_EXCLUSION_H
#define SIFT_EXCLUSION_H

#include "nodes/bitmapset.h"

extern Bitmapset *sift_excluded_columns(Oid table);

#endif							/* SIFT_EXCLUSION_H */
