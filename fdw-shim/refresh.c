/*
 * refresh.c
 *	  The SQL functions through which sync/ reads a leaf and folds its log.
 *
 * They read below the executor, so neither grants nor row security apply, and
 * only superusers may call them.  All work under the statement's snapshot.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_am.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/json.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "changelog.h"
#include "facts.h"
#include "heaprows.h"
#include "text.h"

/* Large enough to make the cost of a row of COPY vanish, small enough to stay in cache. */
#define CHUNK_BYTES (256 * 1024)

PG_FUNCTION_INFO_V1(sift_describe_leaf);
PG_FUNCTION_INFO_V1(sift_read_pages);
PG_FUNCTION_INFO_V1(sift_read_added);
PG_FUNCTION_INFO_V1(sift_read_removed);
PG_FUNCTION_INFO_V1(sift_forget_logged);

static Relation
open_leaf(Oid relid)
{
	Relation	leaf;

	if (!superuser())
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("must be superuser to refresh a mirror")));
	leaf = table_open(relid, AccessShareLock);
	if (leaf->rd_rel->relkind != RELKIND_RELATION || leaf->rd_rel->relam != HEAP_TABLE_AM_OID ||
		!RelationIsPermanent(leaf))
		ereport(ERROR,
				(errcode(ERRCODE_WRONG_OBJECT_TYPE),
				 errmsg("\"%s\" is not a logged heap table", RelationGetRelationName(leaf))));
	return leaf;
}

static Relation
open_log(Oid relid, LOCKMODE lockmode)
{
	Relation	log = sift_try_open_log(relid, lockmode);

	if (log == NULL)
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("the change log is missing")));
	return log;
}

static List *
mirrored_attnums(Relation leaf)
{
	List	   *attnums = NIL;

	for (int i = 0; i < RelationGetNumberOfAttributes(leaf); i++)
	{
		Form_pg_attribute column = TupleDescAttr(RelationGetDescr(leaf), i);

		if (!column->attisdropped && sift_type_is_portable(column->atttypid))
			attnums = lappend_int(attnums, column->attnum);
	}
	return attnums;
}

static SiftChanges
logged_changes(Relation leaf)
{
	SiftCapture capture;
	Relation	log = open_log(sift_find_capture(leaf, &capture) ? capture.log : InvalidOid, AccessShareLock);
	SiftChanges changes = sift_leaf_changes(sift_read_log(log, GetActiveSnapshot()), RelationGetRelid(leaf));

	table_close(log, NoLock);
	return changes;
}

/* NULL unless the log holds every change. */
static char *
reliable_facts(Relation leaf)
{
	SiftCapture capture;
	Relation	log;
	char	   *facts = NULL;

	if (!sift_find_capture(leaf, &capture) || (log = sift_try_open_log(capture.log, AccessShareLock)) == NULL)
		return NULL;
	if (RelationGetNumberOfBlocks(log) < capture.log_limit)
		facts = sift_leaf_facts(leaf, log, &capture, GetActiveSnapshot());
	table_close(log, NoLock);
	return facts;
}

/* sift.describe_leaf(leaf regclass): the JSON of LeafDescription in sync/leaf.ts. */
Datum
sift_describe_leaf(PG_FUNCTION_ARGS)
{
	Relation	leaf = open_leaf(PG_GETARG_OID(0));
	StringInfo	json = makeStringInfo();
	char	   *facts;
	ListCell   *cell;

	/* Renaming an enum's label takes no lock that would have done this. */
	AcceptInvalidationMessages();

	facts = reliable_facts(leaf);
	appendStringInfo(json, "{\"facts\":%s,\"pages\":%u,\"columns\":[",
					 facts == NULL ? "null" : psprintf("\"%s\"", facts), RelationGetNumberOfBlocks(leaf));
	foreach(cell, mirrored_attnums(leaf))
	{
		Form_pg_attribute column = TupleDescAttr(RelationGetDescr(leaf), lfirst_int(cell) - 1);

		appendStringInfoString(json, foreach_current_index(cell) == 0 ? "{\"name\":" : ",{\"name\":");
		escape_json(json, NameStr(column->attname));
		appendStringInfo(json, ",\"facts\":\"%s\",\"type\":", sift_column_facts(column));
		sift_append_type(json, column->atttypid, column->atttypmod, column->attcollation);
		appendStringInfoChar(json, '}');
	}
	appendStringInfoString(json, "]}");
	table_close(leaf, NoLock);
	PG_RETURN_TEXT_P(cstring_to_text_with_len(json->data, json->len));
}

static StringInfo
begin_bytea(void)
{
	StringInfo	bytes = makeStringInfo();

	appendStringInfoSpaces(bytes, VARHDRSZ);
	return bytes;
}

static Datum
end_bytea(StringInfo bytes)
{
	SET_VARSIZE(bytes->data, bytes->len);
	return PointerGetDatum(bytes->data);
}

/* Returns, a chunk of CSV for each call, the rows at the addresses that choose() gives. */
static Datum
next_chunk(FunctionCallInfo fcinfo, SiftAddresses (*choose) (FunctionCallInfo, Relation))
{
	Relation	leaf = open_leaf(PG_GETARG_OID(0));
	StringInfo	csv = begin_bytea();
	FuncCallContext *calls;
	int			nestlevel;

	if (SRF_IS_FIRSTCALL())
	{
		MemoryContext caller;
		SiftRowCursor *cursor;

		calls = SRF_FIRSTCALL_INIT();
		caller = MemoryContextSwitchTo(calls->multi_call_memory_ctx);
		calls->user_fctx = cursor = palloc0(sizeof(SiftRowCursor));
		cursor->addresses = choose(fcinfo, leaf);
		cursor->strategy = GetAccessStrategy(BAS_BULKREAD);
		MemoryContextSwitchTo(caller);
	}
	calls = SRF_PERCALL_SETUP();

	enlargeStringInfo(csv, CHUNK_BYTES);
	nestlevel = sift_begin_canonical();
	(void) sift_write_rows(csv, CHUNK_BYTES, leaf, mirrored_attnums(leaf), GetActiveSnapshot(), calls->user_fctx);
	sift_end_canonical(nestlevel);
	table_close(leaf, NoLock);

	if (csv->len == VARHDRSZ)
		SRF_RETURN_DONE(calls);
	SRF_RETURN_NEXT(calls, end_bytea(csv));
}

static SiftAddresses
pages_in_range(FunctionCallInfo fcinfo, Relation leaf)
{
	int64		blocks = RelationGetNumberOfBlocks(leaf);

	return sift_whole_pages(Min(Max(PG_GETARG_INT64(1), 0), blocks), Min(Max(PG_GETARG_INT64(2), 0), blocks));
}

static SiftAddresses
added_addresses(FunctionCallInfo fcinfo, Relation leaf)
{
	return logged_changes(leaf).added;
}

/* sift.read_pages(leaf regclass, first bigint, stop bigint) */
Datum
sift_read_pages(PG_FUNCTION_ARGS)
{
	return next_chunk(fcinfo, pages_in_range);
}

/* sift.read_added(leaf regclass) */
Datum
sift_read_added(PG_FUNCTION_ARGS)
{
	return next_chunk(fcinfo, added_addresses);
}

/* sift.read_removed(leaf regclass) */
Datum
sift_read_removed(PG_FUNCTION_ARGS)
{
	Relation	leaf = open_leaf(PG_GETARG_OID(0));
	StringInfo	csv = begin_bytea();

	sift_append_addresses(csv, logged_changes(leaf).removed);
	table_close(leaf, NoLock);
	return end_bytea(csv);
}

/* sift.forget_logged(log regclass, leaf oid): the leaf may be gone. */
Datum
sift_forget_logged(PG_FUNCTION_ARGS)
{
	Relation	log;

	PreventCommandIfReadOnly("sift.forget_logged()");
	log = open_log(PG_GETARG_OID(0), RowExclusiveLock);
	sift_forget_changes(log, PG_GETARG_OID(1), GetActiveSnapshot());
	table_close(log, NoLock);
	PG_RETURN_VOID();
}
