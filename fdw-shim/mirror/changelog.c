/*
 * changelog.c
 *	  A mirror's log of the row addresses written since its generation.
 *
 * The log is a materialized view (leaf oid, removed tid, added tid) that is
 * written below the executor: no publication includes it, and no statement
 * can delete from it.
 *
 * Its entries are ordinary heap tuples, so they obey snapshots, roll back and
 * reach standbys as the rows that they describe do.  We assume that only a
 * refresh deletes them, and one at a time for each mirror.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/relation.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/catalog.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "storage/smgr.h"
#include "utils/builtins.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "changelog.h"

enum
{
	LOG_LEAF,
	LOG_REMOVED,
	LOG_ADDED,
	LOG_COLUMNS
};

typedef struct LogEntry
{
	SiftAddress address;
	Oid			leaf;
	bool		added;
} LogEntry;

/* Sorted by leaf, then address. */
struct SiftLogEntries
{
	LogEntry   *items;
	int			count;
	int			capacity;
};

#define ST_SORT sort_entries
#define ST_ELEMENT_TYPE LogEntry
#define ST_COMPARE(a, b) \
	((a)->leaf != (b)->leaf ? ((a)->leaf < (b)->leaf ? -1 : 1) : \
	 ((a)->address > (b)->address) - ((a)->address < (b)->address))
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

/*
 * Opens a change log with this lock, for the caller to close.  Returns NULL if
 * there is no such relation, or it is not a log.  We check its columns,
 * because the oid comes from a trigger's argument that may have been copied
 * from another database.
 */
Relation
sift_try_open_log(Oid relid, LOCKMODE lockmode)
{
	Relation	log = try_relation_open(relid, lockmode);
	TupleDesc	desc;

	if (log == NULL)
		return NULL;
	desc = RelationGetDescr(log);
	if (log->rd_rel->relkind == RELKIND_MATVIEW && IsCatalogNamespace(RelationGetNamespace(log)) &&
		desc->natts == LOG_COLUMNS && TupleDescAttr(desc, LOG_LEAF)->atttypid == OIDOID &&
		TupleDescAttr(desc, LOG_REMOVED)->atttypid == TIDOID &&
		TupleDescAttr(desc, LOG_ADDED)->atttypid == TIDOID)
		return log;
	relation_close(log, lockmode);
	return NULL;
}

/*
 * Adds an entry for a leaf.  One of the addresses may be NULL.  The caller
 * holds RowExclusiveLock on the log until it commits.
 */
void
sift_log_change(Relation log, Oid leaf, ItemPointer removed, ItemPointer added)
{
	Datum		values[LOG_COLUMNS] = {ObjectIdGetDatum(leaf), PointerGetDatum(removed), PointerGetDatum(added)};
	bool		nulls[LOG_COLUMNS] = {false, removed == NULL, added == NULL};
	HeapTuple	tuple;

	Assert(OidIsValid(leaf) && (removed != NULL || added != NULL));
	Assert(CheckRelationLockedByMe(log, RowExclusiveLock, true));

	tuple = heap_form_tuple(RelationGetDescr(log), values, nulls);
	heap_insert(log, tuple, GetCurrentCommandId(true), HEAP_INSERT_NO_LOGICAL, NULL);
	heap_freetuple(tuple);
}

static bool
page_has_overflow_mark(Relation log, BlockNumber block)
{
	Buffer		buffer = ReadBuffer(log, block);
	Page		page = BufferGetPage(buffer);
	bool		found = false;

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	for (OffsetNumber offset = PageGetMaxOffsetNumber(page); offset >= FirstOffsetNumber && !found; offset--)
	{
		ItemId		item = PageGetItemId(page, offset);
		HeapTupleData tuple = {0};
		bool		isnull;

		if (!ItemIdIsNormal(item))
			continue;
		tuple.t_data = (HeapTupleHeader) PageGetItem(page, item);
		found = DatumGetObjectId(heap_getattr(&tuple, LOG_LEAF + 1, RelationGetDescr(log), &isnull)) == InvalidOid;
	}
	UnlockReleaseBuffer(buffer);
	return found;
}

/*
 * Called by a writer that leaves a change out because the log is full.  It
 * keeps the file that large until a refresh resets it, since its size is what
 * tells readers not to trust it.
 *
 * The mark is an entry without a leaf in the file's last page.  It is written
 * frozen, so it stays even if this transaction aborts, and no refresh deletes
 * it.  VACUUM can then never truncate the file.
 */
void
sift_mark_overflow(Relation log)
{
	BlockNumber last = RelationGetNumberOfBlocks(log) - 1;
	Datum		values[LOG_COLUMNS] = {ObjectIdGetDatum(InvalidOid)};
	bool		nulls[LOG_COLUMNS] = {false, true, true};

	Assert(last != InvalidBlockNumber);
	if (page_has_overflow_mark(log, last))
		return;
	RelationSetTargetBlock(log, last);
	heap_insert(log, heap_form_tuple(RelationGetDescr(log), values, nulls), GetCurrentCommandId(true),
				HEAP_INSERT_NO_LOGICAL | HEAP_INSERT_SKIP_FSM | HEAP_INSERT_FROZEN, NULL);
}

static void
add_entry(SiftLogEntries *entries, Oid leaf, Datum tid, bool added)
{
	ItemPointer pointer = (ItemPointer) DatumGetPointer(tid);

	if (entries->count == entries->capacity)
	{
		entries->capacity *= 2;
		entries->items = repalloc_huge(entries->items, entries->capacity * sizeof(LogEntry));
	}
	entries->items[entries->count++] = (LogEntry)
	{
		.address = SiftMakeAddress(ItemPointerGetBlockNumberNoCheck(pointer),
								   ItemPointerGetOffsetNumberNoCheck(pointer)),
			.leaf = leaf,
			.added = added
	};
}

/* Did this transaction write the entry in the snapshot's own command, or after it? */
static bool
is_of_later_command(HeapTuple entry, Snapshot snapshot)
{
	return TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(entry->t_data)) &&
		HeapTupleHeaderGetCmin(entry->t_data) >= snapshot->curcid;
}

/* Was the entry written by another transaction, which had not ended when the snapshot was taken? */
static bool
is_concurrent(HeapTuple entry, Snapshot snapshot)
{
	TransactionId writer = HeapTupleHeaderGetXmin(entry->t_data);

	return !TransactionIdIsCurrentTransactionId(writer) && XidInMVCCSnapshot(writer, snapshot);
}

/* Returns the entries that are concurrent with the snapshot, or else those of sift_read_log(). */
static SiftLogEntries *
read_entries(Relation log, Snapshot snapshot, bool concurrent)
{
	SiftLogEntries *entries = palloc0(sizeof(SiftLogEntries));
	SnapshotData all_commands = *snapshot;
	TableScanDesc scan;
	HeapTuple	tuple;

	Assert(snapshot->snapshot_type == SNAPSHOT_MVCC);

	all_commands.curcid = InvalidCommandId;
	entries->capacity = 16;
	entries->items = palloc(entries->capacity * sizeof(LogEntry));

	scan = table_beginscan_strat(log, concurrent ? SnapshotAny : &all_commands, 0, NULL, true, false);
	while ((tuple = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		Datum		values[LOG_COLUMNS];
		bool		nulls[LOG_COLUMNS];

		if (concurrent && !is_concurrent(tuple, snapshot))
			continue;
		heap_deform_tuple(tuple, RelationGetDescr(log), values, nulls);
		if (!nulls[LOG_REMOVED])
			add_entry(entries, DatumGetObjectId(values[LOG_LEAF]), values[LOG_REMOVED], false);
		if (!nulls[LOG_REMOVED] && is_of_later_command(tuple, snapshot))
			add_entry(entries, DatumGetObjectId(values[LOG_LEAF]), values[LOG_REMOVED], true);
		if (!nulls[LOG_ADDED])
			add_entry(entries, DatumGetObjectId(values[LOG_LEAF]), values[LOG_ADDED], true);
	}
	table_endscan(scan);

	sort_entries(entries->items, entries->count);
	return entries;
}

/*
 * Returns the entries that the snapshot sees, for all of the mirror's leaves.
 * They are copies, so the log can be closed afterwards.
 *
 * An entry of this transaction's may have a later command id than its change,
 * since a function or trigger can advance the counter in the middle of a
 * statement.  So we also return those that are too late for the snapshot, and
 * leave it to the heap to say whether their rows are gone.
 */
SiftLogEntries *
sift_read_log(Relation log, Snapshot snapshot)
{
	return read_entries(log, snapshot, false);
}

/*
 * Like sift_read_log(), but returns the entries of the other transactions that
 * the snapshot does not see, whether they have committed, aborted or neither.
 * It includes those that a refresh has deleted since.
 */
SiftLogEntries *
sift_read_concurrent_log(Relation log, Snapshot snapshot)
{
	return read_entries(log, snapshot, true);
}

/* The position of the first entry whose leaf is at least this. */
static int
lower_bound(const SiftLogEntries *entries, uint64 leaf)
{
	int			low = 0;
	int			high = entries->count;

	while (low < high)
	{
		int			middle = low + (high - low) / 2;

		if (entries->items[middle].leaf < leaf)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/*
 * Appends an address unless the set covers it already.  Addresses arrive in
 * order, so a page comes before its rows.
 */
static void
add_address(SiftAddresses *addresses, SiftAddress address)
{
	if (addresses->count > 0)
	{
		SiftAddress last = addresses->items[addresses->count - 1];

		if (last == address || last == SiftMakeAddress(SiftAddressBlock(address), InvalidOffsetNumber))
			return;
	}
	addresses->items[addresses->count++] = address;
}

/*
 * Returns the addresses that the entries remove from one leaf's generation,
 * and those at which the heap may have new rows.  Both sets are newly
 * allocated.
 */
SiftChanges
sift_leaf_changes(const SiftLogEntries *entries, Oid leaf)
{
	int			first = lower_bound(entries, leaf);
	int			end = lower_bound(entries, (uint64) leaf + 1);
	Size		size = (end - first) * sizeof(SiftAddress);
	SiftChanges changes = {
		.removed.items = MemoryContextAllocHuge(CurrentMemoryContext, size),
		.added.items = MemoryContextAllocHuge(CurrentMemoryContext, size)
	};

	for (int i = first; i < end; i++)
	{
		const LogEntry *entry = &entries->items[i];
		bool		page = SiftAddressIsPage(entry->address);

		/* A whole page is replaced, whichever kind of change filled it. */
		if (page || !entry->added)
			add_address(&changes.removed, entry->address);
		if (page || entry->added)
			add_address(&changes.added, entry->address);
	}
	Assert(sift_addresses_are_valid(changes.removed) && sift_addresses_are_valid(changes.added));
	return changes;
}

/*
 * Deletes those of the leaf's entries that the snapshot sees.  A refresh does
 * this under the snapshot of its new generation, and in the transaction that
 * stores the manifest.
 */
void
sift_forget_changes(Relation log, Oid leaf, Snapshot snapshot)
{
	TableScanDesc scan;
	HeapTuple	tuple;

	Assert(CheckRelationLockedByMe(log, RowExclusiveLock, true));

	scan = table_beginscan_strat(log, snapshot, 0, NULL, true, false);
	while ((tuple = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		bool		isnull;

		if (DatumGetObjectId(heap_getattr(tuple, LOG_LEAF + 1, RelationGetDescr(log), &isnull)) == leaf)
			simple_heap_delete(log, &tuple->t_self);
	}
	table_endscan(scan);
}

/*
 * Appends the addresses as CSV, one to a line.
 */
void
sift_append_addresses(StringInfo csv, SiftAddresses addresses)
{
	for (int i = 0; i < addresses.count; i++)
	{
		enlargeStringInfo(csv, MAXINT8LEN + 1);
		csv->len += pg_lltoa(addresses.items[i], csv->data + csv->len);
		appendStringInfoCharMacro(csv, '\n');
	}
}
