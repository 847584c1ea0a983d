/*
 * changelog.h
 *	  A mirror's log of the row addresses written since its generation.
 */
#ifndef SIFT_CHANGELOG_H
#define SIFT_CHANGELOG_H

#include "lib/stringinfo.h"
#include "storage/lockdefs.h"
#include "utils/relcache.h"
#include "utils/snapshot.h"

#include "address.h"

/* The entries that one snapshot sees in one log. */
typedef struct SiftLogEntries SiftLogEntries;

typedef struct SiftChanges
{
	SiftAddresses removed;		/* whatever the generation has here is stale */
	SiftAddresses added;		/* the heap has the rows that replace it */
} SiftChanges;

extern Relation sift_try_open_log(Oid relid, LOCKMODE lockmode);
extern void sift_log_change(Relation log, Oid leaf, ItemPointer removed, ItemPointer added);
extern void sift_mark_overflow(Relation log);
extern SiftLogEntries *sift_read_log(Relation log, Snapshot snapshot);
extern SiftLogEntries *sift_read_concurrent_log(Relation log, Snapshot snapshot);
extern SiftChanges sift_leaf_changes(const SiftLogEntries *entries, Oid leaf);
extern void sift_forget_changes(Relation log, Oid leaf, Snapshot snapshot);
extern void sift_append_addresses(StringInfo csv, SiftAddresses addresses);

#endif							/* SIFT_CHANGELOG_H */
