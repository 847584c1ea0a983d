/*
 * mirror_follow.h
 *	  The options of a mirror that must follow DDL at once.
 */
#ifndef SIFT_MIRROR_FOLLOW_H
#define SIFT_MIRROR_FOLLOW_H

#include "nodes/nodes.h"

extern void sift_mirrors_after_ddl(Node *statement);
extern void sift_mirrors_before_ddl(Node *statement);

#endif							/* SIFT_MIRROR_FOLLOW_H */
