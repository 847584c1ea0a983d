/*
 * log_pages.c
 *	  A change log's file: two chains of pages that are only appended to.
 *
 * Items are heap tuples without columns, whose data follows their header.  So
 * they obey snapshots, roll back, reach standbys and are frozen as rows are.
 * But none is ever deleted, because the WAL records that clean up after a
 * deletion cancel a standby's older queries, whichever tables those read.
 * Instead, the pages at the front of a chain are released, and later reused at
 * the end of one.  That takes no lock but the buffers', changes no catalog, and
 * is written as generic WAL, which conflicts with nothing.
 *
 * So no snapshot protects a page.  A reader names each page by its number as
 * well as its block, and thereby finds out when one has been reused.
 *
 * The first tuple of each page is frozen, and is changed in place.  In block 0
 * it is the log's head, and elsewhere it links the page into its chain.  Such a
 * change is not undone by a rollback.  Whoever changes a page holds the head's
 * buffer exclusively, so items only ever go to the last page of a chain.
 *
 * VACUUM may freeze items and remove aborted ones.  VACUUM FULL strips every
 * tuple of its data, which leaves a log without a head.
 */
#include "postgres.h"

#include "access/generic_xlog.h"
#include "access/heapam.h"
#include "access/relation.h"
#include "access/xact.h"
#include "catalog/pg_namespace.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "storage/smgr.h"
#include "utils/rel.h"

#include "log_pages.h"

#define LOG_FORMAT	1
#define HEAD_BLOCK	0
#define ITEM_HEADER_SIZE	MAXALIGN(SizeofHeapTupleHeader)

typedef struct PageLinks
{
	SiftLogPage self;
	BlockNumber previous;
	BlockNumber next;			/* in the chain, or among the free pages */
} PageLinks;

/*
 * Opens a change log with this lock, for the caller to close.  Returns NULL if
 * there is no such relation, or it is not a log.  We check that, because the
 * oid comes from a trigger's argument that may have been copied from another
 * database.
 */
Relation
sift_try_open_log(Oid relid, LOCKMODE lockmode)
{
	Relation	log = try_relation_open(relid, lockmode);

	if (log == NULL)
		return NULL;
	if (log->rd_rel->relkind == RELKIND_TOASTVALUE && RelationGetNamespace(log) == PG_TOAST_NAMESPACE &&
		RelationGetNumberOfAttributes(log) == 0)
		return log;
	relation_close(log, lockmode);
	return NULL;
}

/* Like sift_try_open_log() with AccessShareLock, but also returns NULL rather than wait. */
Relation
sift_open_log_if_free(Oid relid)
{
	Relation	log;

	if (!ConditionalLockRelationOid(relid, AccessShareLock))
		return NULL;
	log = sift_try_open_log(relid, NoLock);
	if (log == NULL)
		UnlockRelationOid(relid, AccessShareLock);
	return log;
}

static Buffer
lock_block(Relation log, BlockNumber block, int mode)
{
	Buffer		buffer = ReadBuffer(log, block);

	LockBuffer(buffer, mode);
	return buffer;
}

/* The data of the page's first tuple, or NULL unless it has this size. */
static void *
first_tuple(Page page, Size size)
{
	ItemId		item = PageGetItemId(page, FirstOffsetNumber);

	if (PageGetMaxOffsetNumber(page) < FirstOffsetNumber || !ItemIdIsNormal(item) ||
		ItemIdGetLength(item) != ITEM_HEADER_SIZE + size)
		return NULL;
	return (char *) PageGetItem(page, item) + ITEM_HEADER_SIZE;
}

static SiftLogHead *
head_in(Page page)
{
	SiftLogHead *head = first_tuple(page, sizeof(SiftLogHead));

	return head != NULL && head->format == LOG_FORMAT ? head : NULL;
}

static void
pg_attribute_noreturn()
report_damage(Relation log)
{
	ereport(ERROR,
			(errcode(ERRCODE_DATA_CORRUPTED),
			 errmsg("change log \"%s\" is damaged", RelationGetRelationName(log))));
}

static SiftLogHead *
require_head(Relation log, Page page)
{
	SiftLogHead *head = head_in(page);

	if (head == NULL)
		report_damage(log);
	return head;
}

static PageLinks *
require_links(Relation log, Page page)
{
	PageLinks  *links = first_tuple(page, sizeof(PageLinks));

	if (links == NULL)
		report_damage(log);
	return links;
}

/* The page's links, or NULL if its block has been reused. */
static PageLinks *
links_of(Page page, SiftLogPage wanted)
{
	PageLinks  *links = first_tuple(page, sizeof(PageLinks));

	return links != NULL && links->self.number == wanted.number && links->self.chain == wanted.chain ? links : NULL;
}

static HeapTuple
form_item(const void *data, Size size)
{
	HeapTuple	item = palloc0(HEAPTUPLESIZE + ITEM_HEADER_SIZE + size);

	item->t_len = ITEM_HEADER_SIZE + size;
	item->t_data = (HeapTupleHeader) ((char *) item + HEAPTUPLESIZE);
	item->t_data->t_hoff = ITEM_HEADER_SIZE;
	ItemPointerSetInvalid(&item->t_data->t_ctid);
	memcpy(SiftItemData(item), data, size);
	return item;
}

/* Empties a page, and gives it its first tuple. */
static void
start_page(Page page, BlockNumber block, const void *data, Size size)
{
	HeapTuple	tuple = form_item(data, size);
	bool		all_visible = PageIsAllVisible(page);

	HeapTupleHeaderSetXmin(tuple->t_data, FrozenTransactionId);
	tuple->t_data->t_infomask = HEAP_XMIN_FROZEN | HEAP_XMAX_INVALID;
	ItemPointerSet(&tuple->t_data->t_ctid, block, FirstOffsetNumber);
	PageInit(page, BLCKSZ, 0);
	if (PageAddItem(page, (Item) tuple->t_data, tuple->t_len, InvalidOffsetNumber, false, true) != FirstOffsetNumber)
		elog(ERROR, "could not start a page of a change log");
	pfree(tuple);

	/* The flag is still true, and makes the next insertion clear the page's bits in the visibility map. */
	if (all_visible)
		PageSetAllVisible(page);
}

static void
extend_with(Relation log, BlockNumber block, const void *data, Size size)
{
	Buffer		buffer = lock_block(log, P_NEW, BUFFER_LOCK_EXCLUSIVE);
	GenericXLogState *change = GenericXLogStart(log);

	Assert(BufferGetBlockNumber(buffer) == block);
	start_page(GenericXLogRegisterBuffer(change, buffer, GENERIC_XLOG_FULL_IMAGE), block, data, size);
	GenericXLogFinish(change);
	UnlockReleaseBuffer(buffer);
}

/* Writes the head and two empty chains to an empty file, which no other transaction can see yet. */
void
sift_format_log(Relation log)
{
	SiftLogHead head = {.format = LOG_FORMAT,.free = InvalidBlockNumber};

	for (int chain = 0; chain < SIFT_CHAINS; chain++)
		head.first[chain] = head.last[chain] = (SiftLogPage) {.number = 1,.chain = chain,.block = HEAD_BLOCK + 1 + chain};
	extend_with(log, HEAD_BLOCK, &head, sizeof(head));
	for (int chain = 0; chain < SIFT_CHAINS; chain++)
	{
		PageLinks	links = {head.first[chain], InvalidBlockNumber, InvalidBlockNumber};

		extend_with(log, links.self.block, &links, sizeof(links));
	}
}

/* Copies the head as it is now.  Returns false if the log has none. */
bool
sift_read_log_head(Relation log, SiftLogHead *head)
{
	Buffer		buffer = lock_block(log, HEAD_BLOCK, BUFFER_LOCK_SHARE);
	SiftLogHead *stored = head_in(BufferGetPage(buffer));

	if (stored != NULL)
		*head = *stored;
	UnlockReleaseBuffer(buffer);
	return stored != NULL;
}

/*
 * Adds a page to the end of a chain.  It takes the page that was released last,
 * so that a file which once grew large does not all pass through the cache.
 */
static void
add_page(Relation log, Buffer head_buffer, SiftChain chain)
{
	GenericXLogState *change = GenericXLogStart(log);
	SiftLogHead *head = require_head(log, GenericXLogRegisterBuffer(change, head_buffer, 0));
	SiftLogPage last = head->last[chain];
	bool		reuse = head->free != InvalidBlockNumber;

	/* The head's lock keeps everybody else from extending the file. */
	Buffer		new_buffer = lock_block(log, reuse ? head->free : P_NEW, BUFFER_LOCK_EXCLUSIVE);
	Buffer		last_buffer = lock_block(log, last.block, BUFFER_LOCK_EXCLUSIVE);
	Page		page = GenericXLogRegisterBuffer(change, new_buffer, GENERIC_XLOG_FULL_IMAGE);
	PageLinks	links = {{last.number + 1, chain, BufferGetBlockNumber(new_buffer)}, last.block, InvalidBlockNumber};

	if (reuse)
		head->free = require_links(log, page)->next;
	start_page(page, links.self.block, &links, sizeof(links));
	require_links(log, GenericXLogRegisterBuffer(change, last_buffer, 0))->next = links.self.block;
	head->last[chain] = links.self;
	GenericXLogFinish(change);
	UnlockReleaseBuffer(last_buffer);
	UnlockReleaseBuffer(new_buffer);
}

/*
 * Would an item of this size go behind all others on the page?  After VACUUM
 * has removed an aborted item, the next would take its place instead.
 */
static bool
has_room(Relation log, BlockNumber block, Size size)
{
	Buffer		buffer = lock_block(log, block, BUFFER_LOCK_SHARE);
	Page		page = BufferGetPage(buffer);
	bool		result = !PageHasFreeLinePointers(page) && PageGetHeapFreeSpace(page) >= MAXALIGN(size);

	UnlockReleaseBuffer(buffer);
	return result;
}

static void
note_overflow(Relation log, Buffer head_buffer)
{
	GenericXLogState *change = GenericXLogStart(log);

	require_head(log, GenericXLogRegisterBuffer(change, head_buffer, 0))->overflowed = true;
	GenericXLogFinish(change);
}

/*
 * Appends an item in the current (sub)transaction.  The caller holds
 * RowExclusiveLock on the log until it commits.
 *
 * If the chain would grow past most_pages, the log overflows instead, and takes
 * no more entries.  Returns false then, or if it has no head.  No reader trusts
 * such a log.
 */
bool
sift_append_item(Relation log, SiftChain chain, const void *data, Size size, uint64 most_pages)
{
	HeapTuple	item = form_item(data, size);
	CommandId	command = GetCurrentCommandId(true);
	Buffer		buffer;
	SiftLogHead *head;
	bool		appended;

	Assert(CheckRelationLockedByMe(log, RowExclusiveLock, true));

	/* Assigning an xid takes a lock, which must not happen under a buffer's. */
	(void) GetCurrentTransactionId();

	buffer = lock_block(log, HEAD_BLOCK, BUFFER_LOCK_EXCLUSIVE);
	head = head_in(BufferGetPage(buffer));
	appended = head != NULL && !(head->overflowed && chain == SIFT_CHAIN_ENTRIES);
	if (appended && !has_room(log, head->last[chain].block, item->t_len))
	{
		appended = SiftChainLength(head, chain) < most_pages;
		if (appended)
			add_page(log, buffer, chain);
		else
			note_overflow(log, buffer);
	}
	if (appended)
	{
		RelationSetTargetBlock(log, head->last[chain].block);
		heap_insert(log, item, command, HEAP_INSERT_NO_LOGICAL | HEAP_INSERT_SKIP_FSM, NULL);

		/* Only a fillfactor that somebody has forced on the log could send the item elsewhere. */
		if (ItemPointerGetBlockNumber(&item->t_self) != head->last[chain].block)
			note_overflow(log, buffer);
	}
	UnlockReleaseBuffer(buffer);
	pfree(item);
	return appended;
}

/* Returns how many items have been appended to a page, whatever became of their transactions. */
int
sift_count_items(Relation log, SiftLogPage page)
{
	Buffer		buffer = lock_block(log, page.block, BUFFER_LOCK_SHARE);
	int			count = PageGetMaxOffsetNumber(BufferGetPage(buffer)) - FirstOffsetNumber;

	UnlockReleaseBuffer(buffer);
	return count;
}

/*
 * Ends the chain's last page, unless it is empty.  Returns the page from which
 * on all later items will be.  No item is added to an earlier page any more.
 */
SiftLogPage
sift_turn_page(Relation log, SiftChain chain)
{
	Buffer		buffer = lock_block(log, HEAD_BLOCK, BUFFER_LOCK_EXCLUSIVE);
	SiftLogHead *head = require_head(log, BufferGetPage(buffer));
	SiftLogPage last;

	if (sift_count_items(log, head->last[chain]) > 0)
		add_page(log, buffer, chain);
	last = head->last[chain];
	UnlockReleaseBuffer(buffer);
	return last;
}

/*
 * Shows the visitor those of the page's items that the snapshot sees, latest
 * first, and moves *page to its neighbour.  Returns false, and does neither, if
 * the page is gone or lies beyond its chain's end.  Takes no predicate lock.
 */
bool
sift_visit_page(Relation log, SiftLogPage *page, SiftDirection direction, Snapshot snapshot,
				SiftItemVisitor visit, void *arg)
{
	Buffer		buffer;
	Page		contents;
	PageLinks  *links;

	CHECK_FOR_INTERRUPTS();
	if (page->block == InvalidBlockNumber)
		return false;
	buffer = lock_block(log, page->block, BUFFER_LOCK_SHARE);
	contents = BufferGetPage(buffer);
	links = links_of(contents, *page);
	if (links == NULL)
	{
		UnlockReleaseBuffer(buffer);
		return false;
	}

	for (OffsetNumber offset = PageGetMaxOffsetNumber(contents); offset > FirstOffsetNumber; offset--)
	{
		ItemId		id = PageGetItemId(contents, offset);
		HeapTupleData item = {.t_len = ItemIdGetLength(id),.t_tableOid = RelationGetRelid(log)};

		if (!ItemIdIsNormal(id))
			continue;
		item.t_data = (HeapTupleHeader) PageGetItem(contents, id);
		ItemPointerSet(&item.t_self, page->block, offset);
		if (HeapTupleSatisfiesVisibility(&item, snapshot, buffer))
			visit(&item, arg);
	}
	page->block = direction == SIFT_FORWARD ? links->next : links->previous;
	page->number = direction == SIFT_FORWARD ? page->number + 1 : page->number - 1;
	UnlockReleaseBuffer(buffer);
	return true;
}

/*
 * Lets the pages of a chain that come before this one be reused.  Does nothing
 * if they have been released already.
 */
void
sift_release_pages(Relation log, SiftLogPage first_kept)
{
	Buffer		head_buffer = lock_block(log, HEAD_BLOCK, BUFFER_LOCK_EXCLUSIVE);

	if (first_kept.number > require_head(log, BufferGetPage(head_buffer))->first[first_kept.chain].number)
	{
		Buffer		buffer = lock_block(log, first_kept.block, BUFFER_LOCK_SHARE);
		BlockNumber last_released = require_links(log, BufferGetPage(buffer))->previous;
		GenericXLogState *change = GenericXLogStart(log);
		SiftLogHead *head = require_head(log, GenericXLogRegisterBuffer(change, head_buffer, 0));

		Assert(links_of(BufferGetPage(buffer), first_kept) != NULL);
		UnlockReleaseBuffer(buffer);

		/* The pages stay linked to each other, and go in front of the other free ones. */
		buffer = lock_block(log, last_released, BUFFER_LOCK_EXCLUSIVE);
		require_links(log, GenericXLogRegisterBuffer(change, buffer, 0))->next = head->free;
		head->free = head->first[first_kept.chain].block;
		head->first[first_kept.chain] = first_kept;
		GenericXLogFinish(change);
		UnlockReleaseBuffer(buffer);
	}
	UnlockReleaseBuffer(head_buffer);
}
