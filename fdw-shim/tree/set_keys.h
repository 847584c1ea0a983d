/*
 * set_keys.h
 *	  Keys of grouping sets that PostgreSQL's planner loses sight of.
 */
#ifndef SIFT_SET_KEYS_H
#define SIFT_SET_KEYS_H

#include "nodes/params.h"
#include "nodes/parsenodes.h"

extern void sift_check_set_keys(Query *statement, ParamListInfo parameters);

#endif							/* SIFT_SET_KEYS_H */
