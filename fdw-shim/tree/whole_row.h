/*
 * whole_row.h
 *	  Rewriting the everyday uses of a whole row in terms of its columns.
 */
#ifndef SIFT_WHOLE_ROW_H
#define SIFT_WHOLE_ROW_H

#include "nodes/parsenodes.h"

extern Node *sift_without_whole_row(Node *node, Query *level);

#endif							/* SIFT_WHOLE_ROW_H */
