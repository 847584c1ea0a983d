/*
 * body.h
 *	  Reading the CSV body of a reply as values.
 */
#ifndef SIFT_BODY_H
#define SIFT_BODY_H

#include "fmgr.h"
#include "nodes/pg_list.h"

typedef struct SiftBody SiftBody;

extern void sift_require_portable(Oid type);
extern SiftBody *sift_open_body(List *types);
extern bool sift_read_line(SiftBody *body, Datum *values, bool *nulls);

#endif							/* SIFT_BODY_H */
