/*
 * schema.h
 *	  The extension's own SQL objects, as the shim finds and calls them.
 */
#ifndef SIFT_SCHEMA_H
#define SIFT_SCHEMA_H

/* The extension's schema, whatever it is called now.  InvalidOid where there is no extension. */
extern Oid	sift_schema_oid(void);

/* Whether it is still called "sift", which the extension's PL/pgSQL relies on. */
extern bool sift_schema_has_its_name(void);

/*
 * Calls the function sift.<name> as a superuser, and returns its result, which
 * must be void or passed by value.  "nulls" is as for SPI, and may be NULL.
 * Raises if the schema has been renamed, since another role may own that name.
 */
extern Datum sift_call_as_superuser(const char *name, int nargs, Oid *types, Datum *values, const char *nulls);

#endif							/* SIFT_SCHEMA_H */
