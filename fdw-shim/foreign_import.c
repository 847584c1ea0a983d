/*
 * foreign_import.c
 *	  IMPORT FOREIGN SCHEMA.
 *
 * The tables are created without columns.  The event trigger that keeps them in
 * step with their heap tables fills those in before the statement ends.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "foreign/foreign.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "foreign_table.h"
#include "relation.h"

/* The lock is given back at once, or a large schema would fill the lock table. */
static bool
is_mirrored(SiftHeapName name)
{
	Oid			relid = sift_find_heap(name);
	bool		mirrored;

	if (!OidIsValid(relid))
		return false;
	LockRelationOid(relid, AccessShareLock);
	mirrored = sift_find_heap(name) == relid && sift_relation_source(relid, true) == SIFT_SOURCE_MIRROR;
	UnlockRelationOid(relid, AccessShareLock);
	return mirrored;
}

static List *
listed_tables(ImportForeignSchemaStmt *stmt)
{
	List	   *tables = NIL;
	ListCell   *cell;

	foreach(cell, stmt->table_list)
	{
		SiftHeapName name = {stmt->remote_schema, lfirst_node(RangeVar, cell)->relname};
		const char *qualified = quote_qualified_identifier(name.schema, name.table);

		if (!OidIsValid(sift_find_heap(name)))
			ereport(ERROR,
					(errcode(ERRCODE_UNDEFINED_TABLE),
					 errmsg("table %s does not exist", qualified)));
		if (!is_mirrored(name))
			ereport(ERROR,
					(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					 errmsg("table %s is not mirrored", qualified),
					 errhint("Run \"sift add %s\" first.", qualified)));
		tables = list_append_unique(tables, makeString(name.table));
	}
	return tables;
}

/* Partitions are reached through their parent, so they are imported only by name. */
static List *
mirrored_tables(char *schema)
{
	Relation	catalog = table_open(RelationRelationId, AccessShareLock);
	List	   *tables = NIL;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple	tuple;

	ScanKeyInit(&key, Anum_pg_class_relnamespace, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(get_namespace_oid(schema, false)));
	scan = systable_beginscan(catalog, InvalidOid, false, NULL, 1, &key);
	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		Form_pg_class form = (Form_pg_class) GETSTRUCT(tuple);
		SiftHeapName name = {schema, pstrdup(NameStr(form->relname))};

		if (!form->relispartition && is_mirrored(name))
			tables = lappend(tables, makeString(name.table));
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);

	if (tables == NIL)
		ereport(WARNING,
				(errmsg("schema \"%s\" has no mirrored table to import", schema),
				 errhint("Run \"sift add\" first.")));
	return tables;
}

static bool
is_imported(SiftHeapName name, const char *local_schema)
{
	Oid			existing = get_relname_relid(name.table, get_namespace_oid(local_schema, false));

	return sift_is_foreign_table(existing) &&
		sift_find_heap(sift_heap_name(existing)) == sift_find_heap(name);
}

/* Core applies EXCEPT to what this returns. */
List *
sift_import_schema(ImportForeignSchemaStmt *stmt, Oid server)
{
	List	   *tables;
	List	   *commands = NIL;
	ListCell   *cell;

	if (stmt->options != NIL)
		ereport(ERROR,
				(errcode(ERRCODE_FDW_INVALID_OPTION_NAME),
				 errmsg("invalid option \"%s\"", linitial_node(DefElem, stmt->options)->defname),
				 errhint("There are no valid options here.")));
	if (strcmp(stmt->remote_schema, stmt->local_schema) == 0)
		ereport(ERROR,
				(errcode(ERRCODE_DUPLICATE_TABLE),
				 errmsg("cannot import schema \"%s\" into itself", stmt->remote_schema),
				 errhint("Create another schema for the foreign tables, or set sift.transparent to keep the tables' own names.")));

	/* Raises unless the schema exists and the user may look into it. */
	(void) LookupExplicitNamespace(stmt->remote_schema, false);
	tables = stmt->list_type == FDW_IMPORT_SCHEMA_LIMIT_TO ?
		listed_tables(stmt) : mirrored_tables(stmt->remote_schema);

	foreach(cell, tables)
	{
		SiftHeapName name = {stmt->remote_schema, strVal(lfirst(cell))};

		/* So that importing again picks up the tables mirrored since. */
		if (is_imported(name, stmt->local_schema))
			continue;
		commands = lappend(commands,
						   psprintf("CREATE FOREIGN TABLE %s () SERVER %s OPTIONS (schema_name %s, table_name %s)",
									quote_identifier(name.table),
									quote_identifier(GetForeignServer(server)->servername),
									quote_literal_cstr(name.schema), quote_literal_cstr(name.table)));
	}
	return commands;
}
