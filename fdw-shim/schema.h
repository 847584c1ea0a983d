/*
 * schema.h
 *	  The extension's own SQL objects, as the shim finds and calls them.
 */
#ifndef SIFT_SCHEMA_H
#define SIFT_SCHEMA_H

extern Oid	sift_schema_oid(void);
extern bool sift_schema_has_its_name(void);
extern Datum sift_call_as_superuser(const char *name, int nargs, Oid *types, Datum *values, const char *nulls);

#endif							/* SIFT_SCHEMA_H */
