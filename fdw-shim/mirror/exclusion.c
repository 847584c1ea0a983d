/*
 * exclusion.c
 *	  The columns whose values must not leave PostgreSQL.
 *
 * A definition has each one's name and number (see sync/layout.ts).  Either is
 * enough: a rename keeps only the number, and a restore only the name.
 */
#include "postgres.h"

#include "catalog/partition.h"
#include "utils/builtins.h"
#include "utils/jsonb.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "exclusion.h"
#include "reply.h"
#include "store.h"

static Bitmapset *
add_named(Bitmapset *attnums, Relation table, const char *name)
{
	AttrNumber	attnum = name == NULL ? InvalidAttrNumber : get_attnum(RelationGetRelid(table), name);

	return attnum > 0 ? bms_add_member(attnums, attnum) : attnums;
}

static Bitmapset *
add_excluded(Bitmapset *attnums, Relation table, Oid mirror)
{
	char	   *options = sift_read_definition(mirror);
	Jsonb	   *json;
	ListCell   *cell;

	/* Inside a JSON string, the quotes would be escaped. */
	if (options == NULL || strstr(options, "\"excluded\":") == NULL)
		return attnums;

	json = DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum(options)));
	foreach(cell, sift_reply_objects(sift_reply_object(&json->root, "layout"), "excluded"))
	{
		attnums = add_named(attnums, table, sift_reply_string(lfirst(cell), "name"));
		if (sift_reply_has(lfirst(cell), "number"))
			attnums = add_named(attnums, table,
								get_attname(mirror, sift_reply_integer(lfirst(cell), "number", PG_INT16_MAX), true));
	}
	return attnums;
}

Bitmapset *
sift_excluded_columns(Relation table)
{
	Bitmapset  *attnums = add_excluded(NULL, table, RelationGetRelid(table));
	List	   *ancestors = table->rd_rel->relispartition ? get_partition_ancestors(RelationGetRelid(table)) : NIL;
	ListCell   *cell;

	foreach(cell, ancestors)
		attnums = add_excluded(attnums, table, lfirst_oid(cell));
	return attnums;
}
