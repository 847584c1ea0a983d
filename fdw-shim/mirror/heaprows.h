/*
 * heaprows.h
 *	  Writes the heap rows at given addresses as CSV: the address, then columns.
 */
#ifndef SIFT_HEAPROWS_H
#define SIFT_HEAPROWS_H

#include "lib/stringinfo.h"
#include "nodes/primnodes.h"
#include "storage/buf.h"
#include "utils/relcache.h"
#include "utils/snapshot.h"

#include "address.h"

typedef struct SiftRowCursor
{
	SiftAddresses addresses;
	BufferAccessStrategy strategy;	/* may be NULL */
	Expr	   *filter;			/* rows that fail it are passed over; may be NULL */
	bool		with_xmin;		/* the row's xmin follows its address */
	int			position;		/* the first address on the page being written */
	OffsetNumber written;		/* the last row written from that page */
} SiftRowCursor;

extern SiftAddresses sift_whole_pages(BlockNumber first, BlockNumber end);
extern bool sift_write_rows(StringInfo csv, int limit, Relation leaf, List *attnums,
							Snapshot snapshot, SiftRowCursor *cursor);

#endif							/* SIFT_HEAPROWS_H */
