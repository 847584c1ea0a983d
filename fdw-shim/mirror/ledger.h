/*
 * ledger.h
 *	  The manifests and bookmarks in a change log.
 */
#ifndef SIFT_LEDGER_H
#define SIFT_LEDGER_H

#include "access/transam.h"
#include "nodes/pg_list.h"

#include "log_pages.h"

/* The transactions that had ended when a generation's snapshot was taken.  It holds their changes. */
typedef struct SiftFolded
{
	FullTransactionId xmax;		/* none from here on had */
	uint64		count;
	FullTransactionId running[FLEXIBLE_ARRAY_MEMBER];	/* nor had these, which are in ascending order */
} SiftFolded;

typedef struct SiftManifest
{
	const SiftFolded *folded;
	const char *json;
} SiftManifest;

/* Pages of entries that follow each other. */
typedef struct SiftPageRun
{
	SiftLogPage first;
	uint64		count;
} SiftPageRun;

/* Which pages a snapshot has to read.  No other page holds an entry that its manifests lack. */
typedef struct SiftBookmark
{
	SiftLogPage manifests;		/* each leaf has its manifest on this page or a later one */
	SiftLogPage entries;		/* this page and all later ones */
	uint64		count;
	SiftPageRun earlier[FLEXIBLE_ARRAY_MEMBER]; /* and these, oldest first */
} SiftBookmark;

#define SiftBookmarkSize(count)	(offsetof(SiftBookmark, earlier) + (count) * sizeof(SiftPageRun))

/* A log's ledger, as one snapshot sees it. */
typedef struct SiftLedger
{
	Relation	log;
	Snapshot	snapshot;
	SiftLogHead head;			/* as it was at some time after the snapshot was taken */
	const SiftBookmark *bookmark;

	/* The search for records goes backward, and only as far as it has to. */
	SiftLogPage unsearched;
	List	   *found;
} SiftLedger;

extern SiftLedger *sift_read_ledger(Relation log, Snapshot snapshot);
extern const SiftManifest *sift_find_manifest(SiftLedger *ledger, Oid leaf);
extern const SiftManifest *sift_manifest_under(Relation log, Oid leaf, Snapshot snapshot);
extern List *sift_ledger_leaves(SiftLedger *ledger);
extern Size sift_manifest_size(const SiftManifest *manifest);
extern void sift_append_manifest(Relation log, Oid leaf, const SiftManifest *manifest);
extern void sift_append_bookmark(Relation log, const SiftBookmark *bookmark);
extern const SiftFolded *sift_folded_by(Snapshot snapshot);
extern bool sift_is_folded(const SiftManifest *manifest, FullTransactionId writer);

#endif							/* SIFT_LEDGER_H */
