/*
 * body.h
 *	  Reading the CSV body of a reply as values.
 *
 * The caller has put the canonical settings in force.
 */
#ifndef SIFT_BODY_H
#define SIFT_BODY_H

#include "fmgr.h"
#include "nodes/pg_list.h"

typedef struct SiftBody SiftBody;

/* Reads the current reply's body as lines of these types (OIDs). */
extern SiftBody *sift_open_body(List *types);

/* Reads a line into the current memory context.  False at the end. */
extern bool sift_read_line(SiftBody *body, Datum *values, bool *nulls);

/* Ends the attempt unless values of this type can cross to or from the server. */
extern void sift_require_portable(Oid type);

#endif							/* SIFT_BODY_H */
