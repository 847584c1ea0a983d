/*
 * search_follow.c
 *	  Passing a column's rename on to its search declaration.
 *
 * Stemming changes answers, so this cannot wait for a refresh.  It happens in
 * the renaming transaction, once that holds the table's lock.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "commands/event_trigger.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "storage/lock.h"
#include "utils/builtins.h"

PG_FUNCTION_INFO_V1(sift_follow_search);

static bool
is_locked(Oid table)
{
	LOCKTAG		tag;

	SET_LOCKTAG_RELATION(tag, MyDatabaseId, table);
	return LockHeldByMe(&tag, AccessExclusiveLock);
}

static void
rename_searched(Oid table, const char *old_name, const char *new_name)
{
	Oid			types[] = {REGCLASSOID, TEXTOID, TEXTOID};
	Datum		values[] = {ObjectIdGetDatum(table), CStringGetTextDatum(old_name), CStringGetTextDatum(new_name)};

	if (SPI_execute_with_args("SELECT sift.rename_searched($1, $2, $3)", lengthof(types),
							  types, values, NULL, false, 0) != SPI_OK_SELECT)
		elog(ERROR, "could not call sift.rename_searched");
}

/* In C, since only the parse tree still has the old name. */
Datum
sift_follow_search(PG_FUNCTION_ARGS)
{
	RenameStmt *stmt;
	Oid			table;
	Oid			user;
	int			context;
	ListCell   *cell;

	if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
		elog(ERROR, "not called as an event trigger");
	stmt = (RenameStmt *) ((EventTriggerData *) fcinfo->context)->parsetree;
	if (!IsA(stmt, RenameStmt) || stmt->renameType != OBJECT_COLUMN)
		PG_RETURN_VOID();

	/* After IF EXISTS, the name may find a table that the statement did not. */
	table = RangeVarGetRelid(stmt->relation, NoLock, true);
	if (!OidIsValid(table) || !is_locked(table))
		PG_RETURN_VOID();

	GetUserIdAndSecContext(&user, &context);
	SetUserIdAndSecContext(BOOTSTRAP_SUPERUSERID, context | SECURITY_LOCAL_USERID_CHANGE);
	SPI_connect();
	foreach(cell, find_all_inheritors(table, NoLock, NULL))
		rename_searched(lfirst_oid(cell), stmt->subname, stmt->newname);
	SPI_finish();
	SetUserIdAndSecContext(user, context);
	PG_RETURN_VOID();
}
