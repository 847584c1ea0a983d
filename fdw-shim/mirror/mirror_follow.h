/*
 * mirror_follow.h
 *	  The options of a mirror that must follow DDL at once.
 */
#ifndef SIFT_MIRROR_FOLLOW_H
#define SIFT_MIRROR_FOLLOW_H

#include "nodes/nodes.h"

/* Before ALTER TABLE: a table that leaves its parent takes the parent's column exclusions along. */
extern void sift_mirrors_before_ddl(Node *statement);

/* After it: a search declaration takes its column's new name. */
extern void sift_mirrors_after_ddl(Node *statement);

#endif							/* SIFT_MIRROR_FOLLOW_H */
