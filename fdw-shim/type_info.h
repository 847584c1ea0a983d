/*
 * type_info.h
 *	  What the server is told about types and collations.
 */
#ifndef SIFT_TYPE_INFO_H
#define SIFT_TYPE_INFO_H

#include "catalog/pg_type.h"
#include "lib/stringinfo.h"

extern bool sift_type_is_portable(Oid type);
extern Oid	sift_output_function(Oid type);
extern bool sift_belongs_to_citext(Oid catalog, Oid object);
extern bool sift_is_citext(Form_pg_type type);
extern void sift_append_type(StringInfo json, Oid type, int32 typmod, Oid collation);
extern void sift_append_collation(StringInfo json, Oid collation);

#endif							/* SIFT_TYPE_INFO_H */
