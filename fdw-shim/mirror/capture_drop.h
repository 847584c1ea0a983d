/*
 * capture_drop.h
 *	  Removing capture triggers ahead of a statement that drops their tables.
 */
#ifndef SIFT_CAPTURE_DROP_H
#define SIFT_CAPTURE_DROP_H

#include "nodes/parsenodes.h"

extern void sift_drop_capture_early(DropStmt *stmt);

#endif							/* SIFT_CAPTURE_DROP_H */
