/*
 * csv.h
 *	  Writes values as CSV fields, sparing common types their output functions.
 */
#ifndef SIFT_CSV_H
#define SIFT_CSV_H

#include "fmgr.h"
#include "lib/stringinfo.h"

typedef struct SiftFieldWriter
{
	/* Returns false, having written nothing, for a value that needs output. */
	bool		(*shortcut) (StringInfo csv, Datum value);
	FmgrInfo	output;
} SiftFieldWriter;

extern void sift_append_field(StringInfo csv, const char *value);
extern void sift_init_field_writer(SiftFieldWriter *writer, Oid type, int32 typmod);

/* The value is not null, and the canonical settings are in force.  May leak. */
extern void sift_write_field(SiftFieldWriter *writer, StringInfo csv, Datum value);

#endif							/* SIFT_CSV_H */
