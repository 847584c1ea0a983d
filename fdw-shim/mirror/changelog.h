/*
 * changelog.h
 *	  A mirror's log of the row addresses written since its generations.
 */
#ifndef SIFT_CHANGELOG_H
#define SIFT_CHANGELOG_H

#include "lib/stringinfo.h"

#include "address.h"
#include "ledger.h"

/* One change, as it is stored.  An address that it lacks has an invalid block number. */
typedef struct SiftLogEntry
{
	FullTransactionId writer;	/* the top-level transaction, since snapshots list no others */
	Oid			leaf;
	ItemPointerData removed;
	ItemPointerData added;
} SiftLogEntry;

#define SiftEntryHas(address)	(ItemPointerGetBlockNumberNoCheck(address) != InvalidBlockNumber)

/* The entries that one snapshot sees in one log. */
typedef struct SiftLogEntries SiftLogEntries;

typedef struct SiftChanges
{
	SiftAddresses removed;		/* whatever the generation has here is stale */
	SiftAddresses added;		/* the heap has the rows that replace it */

	/*
	 * For each added address that just one entry of another transaction names,
	 * that transaction.  The snapshot is then sure to see its row there.  For
	 * the others it is invalid, and only the heap can tell.
	 */
	TransactionId *sole_writers;
} SiftChanges;

/* Is shown copies of the entries of one page. */
typedef void (*SiftEntryVisitor) (SiftLogPage page, const SiftLogEntry *entries, int count, void *arg);

extern uint64 sift_end_of_entries(const SiftLedger *ledger);
extern uint64 sift_unfolded_pages(const SiftLedger *ledger);
extern bool sift_visit_entries(const SiftLedger *ledger, uint64 end, Snapshot snapshot,
							   SiftEntryVisitor visit, void *arg);
extern SiftLogEntries *sift_read_log(const SiftLedger *ledger);
extern SiftLogEntries *sift_read_concurrent_log(const SiftLedger *ledger);
extern SiftChanges sift_leaf_changes(const SiftLogEntries *entries, Oid leaf, const SiftManifest *manifest);
extern void sift_append_addresses(StringInfo csv, SiftAddresses addresses);

#endif							/* SIFT_CHANGELOG_H */
