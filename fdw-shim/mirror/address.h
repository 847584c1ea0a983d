/*
 * address.h
 *	  A row's address within its leaf, as protocol/calls.ts spells it.
 */
#ifndef SIFT_ADDRESS_H
#define SIFT_ADDRESS_H

#include "storage/itemptr.h"

/*
 * A row's ctid as block * 65536 + offset.  Offset 0 stands for every row of
 * the page.
 */
typedef int64 SiftAddress;

#define SiftMakeAddress(block, offset)	(((SiftAddress) (block) << 16) | (offset))
#define SiftAddressBlock(address)		((BlockNumber) ((address) >> 16))
#define SiftAddressOffset(address)		((OffsetNumber) ((address) & 0xFFFF))
#define SiftAddressIsPage(address)		(SiftAddressOffset(address) == InvalidOffsetNumber)

/*
 * A set of addresses, in ascending order.  A page's rows are not listed beside
 * the page.
 */
typedef struct SiftAddresses
{
	SiftAddress *items;
	int			count;
} SiftAddresses;

/* Does the set keep the rules above?  This is for assertions. */
static inline bool
sift_addresses_are_valid(SiftAddresses addresses)
{
	for (int i = 1; i < addresses.count; i++)
	{
		SiftAddress previous = addresses.items[i - 1];

		if (addresses.items[i] <= previous ||
			(SiftAddressIsPage(previous) && SiftAddressBlock(previous) == SiftAddressBlock(addresses.items[i])))
			return false;
	}
	return true;
}

#endif							/* SIFT_ADDRESS_H */
