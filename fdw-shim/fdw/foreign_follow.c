/*
 * foreign_follow.c
 *	  What must happen before DDL on a heap table, for its foreign tables to
 *	  follow: taking their locks, and passing renames on.
 *
 * If the DDL then fails, all this is undone with it.  Changes that can be told
 * from the catalog afterwards are followed in SQL, by sift.follow_heap_tables.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_foreign_table.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "commands/tablecmds.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "attempt.h"
#include "foreign.h"
#include "foreign_table.h"
#include "schema.h"

/* How often DDL waits for the heap table while it keeps the foreign tables' readers out. */
#define HEAP_LOCK_ROUNDS 6

static List *
all_foreign_tables(void)
{
	Relation	catalog = table_open(ForeignTableRelationId, AccessShareLock);
	SysScanDesc scan = systable_beginscan(catalog, InvalidOid, false, NULL, 0, NULL);
	List	   *tables = NIL;
	HeapTuple	tuple;

	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		Oid			relid = ((Form_pg_foreign_table) GETSTRUCT(tuple))->ftrelid;

		if (sift_is_foreign_table(relid))
			tables = lappend_oid(tables, relid);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return tables;
}

static List *
foreign_tables_of(List *heaps)
{
	List	   *tables = all_foreign_tables();
	ListCell   *cell;

	foreach(cell, tables)
	{
		if (!list_member_oid(heaps, sift_find_heap(sift_heap_name(lfirst_oid(cell)))))
			tables = foreach_delete_current(tables, cell);
	}
	return tables;
}

/* InvalidOid where the statement is about to be refused, or to do nothing. */
static Oid
owned_table(RangeVar *name)
{
	Oid			relid = RangeVarGetRelid(name, NoLock, true);
	HeapTuple	tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	Form_pg_class form;
	bool		owned;

	if (!HeapTupleIsValid(tuple))
		return InvalidOid;
	form = (Form_pg_class) GETSTRUCT(tuple);
	owned = form->relpersistence != RELPERSISTENCE_TEMP && has_privs_of_role(GetUserId(), form->relowner);
	ReleaseSysCache(tuple);
	return owned ? relid : InvalidOid;
}

/* Queues for the lock, since readers may overlap for ever, but raises before anyone looks for a deadlock. */
static void
lock_briefly(void *heap)
{
	int			level = NewGUCNestLevel();
	int			wait_ms = Max(DeadlockTimeout / 4 * 3, 1);

	(void) set_config_option("lock_timeout", psprintf("%d", LockTimeout > 0 ? Min(LockTimeout, wait_ms) : wait_ms),
							 PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
	LockRelationOid(*(Oid *) heap, AccessExclusiveLock);
	AtEOXact_GUC(true, level);
}

/*
 * A reader locks the foreign table and then the heap table, so DDL that held
 * the second could never get the first while a reader was queued behind it.
 * Hence the readers' order here.  A transaction that uses both names may go the
 * other way, so the wait for the heap table is short, and such a transaction is
 * let through after each.  In the end the DDL goes ahead as if there were no
 * foreign tables, and the refresher makes them follow.
 *
 * DDL on a partition locks the parent first, and that order is left alone.
 */
static void
lock_with_foreign_tables(Oid heap)
{
	List	   *tables;
	LOCKTAG		tag;
	ListCell   *cell;

	SET_LOCKTAG_RELATION(tag, MyDatabaseId, heap);
	if (!OidIsValid(heap) || LockHeldByMe(&tag, AccessExclusiveLock))
		return;
	tables = foreign_tables_of(list_make1_oid(heap));
	if (tables == NIL || get_rel_relispartition(heap))
		return;

	/* Whoever sets lock_timeout wants no long stall. */
	for (int round = 0; round < (LockTimeout > 0 ? 1 : HEAP_LOCK_ROUNDS); round++)
	{
		foreach(cell, tables)
			LockRelationOid(lfirst_oid(cell), AccessExclusiveLock);
		if (sift_attempt(lock_briefly, &heap) == NULL)
			return;
		foreach(cell, tables)
			UnlockRelationOid(lfirst_oid(cell), AccessExclusiveLock);
	}
}

/* Warns and returns false instead of raising.  The user need not own the foreign table. */
static bool
try_alter(Oid foreign, const char *action)
{
	Oid			types[] = {REGCLASSOID, TEXTOID};
	Datum		values[] = {ObjectIdGetDatum(foreign), CStringGetTextDatum(action)};

	return DatumGetBool(sift_call_as_superuser("try_alter_foreign_table", lengthof(types), types, values, NULL));
}

static void
set_option(Oid foreign, const char *option, const char *value)
{
	(void) try_alter(foreign, psprintf("OPTIONS (SET %s %s)", option, quote_literal_cstr(value)));
}

/*
 * One that shares its heap table's name is renamed with it, or else left to
 * stand for the old name: it must never have the name of one table and the rows
 * of another.
 */
static void
follow_table_rename(Oid heap, const char *new_name)
{
	ListCell   *cell;

	foreach(cell, foreign_tables_of(list_make1_oid(heap)))
	{
		Oid			foreign = lfirst_oid(cell);
		const char *name = get_rel_name(foreign);

		if (name == NULL)
			continue;
		if (strcmp(name, sift_heap_name(foreign).table) != 0 ||
			try_alter(foreign, psprintf("RENAME TO %s", quote_identifier(new_name))))
			set_option(foreign, "table_name", new_name);
	}
}

static void
follow_column_rename(Oid heap, const char *old_name, const char *new_name)
{
	ListCell   *cell;

	foreach(cell, foreign_tables_of(find_all_inheritors(heap, NoLock, NULL)))
	{
		if (get_attnum(lfirst_oid(cell), old_name) > 0 &&
			get_attnum(lfirst_oid(cell), new_name) == InvalidAttrNumber)
			(void) try_alter(lfirst_oid(cell),
							 psprintf("RENAME %s TO %s", quote_identifier(old_name), quote_identifier(new_name)));
	}
}

static void
follow_schema_rename(const char *old_name, const char *new_name)
{
	Oid			schema = get_namespace_oid(old_name, true);
	ListCell   *cell;

	if (!OidIsValid(schema) || !pg_namespace_ownercheck(schema, GetUserId()))
		return;
	foreach(cell, all_foreign_tables())
	{
		if (strcmp(sift_heap_name(lfirst_oid(cell)).schema, old_name) == 0)
			set_option(lfirst_oid(cell), "schema_name", new_name);
	}
}

static void
before_rename(RenameStmt *stmt)
{
	Oid			heap = stmt->relation != NULL ? owned_table(stmt->relation) : InvalidOid;

	if (stmt->renameType == OBJECT_SCHEMA)
		follow_schema_rename(stmt->subname, stmt->newname);
	if (!OidIsValid(heap))
		return;

	lock_with_foreign_tables(heap);
	if (stmt->renameType == OBJECT_TABLE)
		follow_table_rename(heap, stmt->newname);
	else if (stmt->renameType == OBJECT_COLUMN)
		follow_column_rename(heap, stmt->subname, stmt->newname);
}

static void
before_set_schema(AlterObjectSchemaStmt *stmt)
{
	Oid			heap = owned_table(stmt->relation);
	ListCell   *cell;

	if (!OidIsValid(heap))
		return;
	lock_with_foreign_tables(heap);
	foreach(cell, foreign_tables_of(list_make1_oid(heap)))
		set_option(lfirst_oid(cell), "schema_name", stmt->newschema);
}

static void
before_alter(AlterTableStmt *stmt)
{
	if (AlterTableGetLockLevel(stmt->cmds) == AccessExclusiveLock)
		lock_with_foreign_tables(owned_table(stmt->relation));
}

static void
before_drop(DropStmt *stmt)
{
	ListCell   *cell;

	foreach(cell, stmt->objects)
		lock_with_foreign_tables(owned_table(makeRangeVarFromNameList(lfirst_node(List, cell))));
}

void
sift_foreign_tables_before_ddl(Node *stmt)
{
	if (IsA(stmt, RenameStmt))
		before_rename((RenameStmt *) stmt);
	else if (IsA(stmt, AlterObjectSchemaStmt) && ((AlterObjectSchemaStmt *) stmt)->relation != NULL)
		before_set_schema((AlterObjectSchemaStmt *) stmt);
	else if (IsA(stmt, AlterTableStmt))
		before_alter((AlterTableStmt *) stmt);
	else if (IsA(stmt, DropStmt) && ((DropStmt *) stmt)->removeType == OBJECT_TABLE)
		before_drop((DropStmt *) stmt);
}
