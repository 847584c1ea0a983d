/*
 * text.h
 *	  Types and values as they cross to the server; see protocol/calls.ts.
 */
#ifndef SIFT_TEXT_H
#define SIFT_TEXT_H

#include "lib/stringinfo.h"

/*
 * Between these calls, input and output functions work under the canonical
 * settings.  An abort restores the session's own.
 */
extern int	sift_begin_canonical(void);
extern void sift_end_canonical(int nestlevel);

/* Does the session print dates, intervals, floats and bytea canonically? */
extern bool sift_output_is_canonical(void);

/* Can a value be kept as text and read back later, in another session? */
extern bool sift_type_is_portable(Oid type);

/* The JSON of protocol/type.ts.  InvalidOid omits a type's collation. */
extern void sift_append_type(StringInfo json, Oid type, int32 typmod, Oid collation);
extern void sift_append_collation(StringInfo json, Oid collation);

/* One CSV field without its separator.  A null pointer is SQL's NULL. */
extern void sift_append_field(StringInfo csv, const char *value);

#endif							/* SIFT_TEXT_H */
