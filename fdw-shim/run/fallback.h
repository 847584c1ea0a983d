/*
 * fallback.h
 *	  The normal plan, kept to stand in for a split one.
 */
#ifndef SIFT_FALLBACK_H
#define SIFT_FALLBACK_H

#include "nodes/plannodes.h"

extern void sift_keep_fallback(PlannedStmt *split, PlannedStmt *normal);
extern void sift_init_fallback(void);

#endif							/* SIFT_FALLBACK_H */
