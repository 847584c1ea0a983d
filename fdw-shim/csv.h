/*
 * csv.h
 *	  Writing values as CSV fields.
 */
#ifndef SIFT_CSV_H
#define SIFT_CSV_H

#include "fmgr.h"
#include "lib/stringinfo.h"

typedef struct SiftFieldWriter
{
	/* Returns false, having written nothing, if the output function is needed. */
	bool		(*shortcut) (StringInfo csv, Datum value);
	FmgrInfo	output;
} SiftFieldWriter;

extern void sift_append_field(StringInfo csv, const char *value);
extern void sift_init_field_writer(SiftFieldWriter *writer, Oid type, int32 typmod);
extern void sift_write_field(SiftFieldWriter *writer, StringInfo csv, Datum value);

#endif							/* SIFT_CSV_H */
