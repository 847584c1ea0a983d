/*
 * address.h
 *	  A row's address within its leaf, as protocol/calls.ts spells it.
 */
#ifndef SIFT_ADDRESS_H
#define SIFT_ADDRESS_H

#include "storage/itemptr.h"

/* Offset 0 stands for every row of the page. */
typedef int64 SiftAddress;

#define SiftMakeAddress(block, offset)	(((SiftAddress) (block) << 16) | (offset))
#define SiftAddressBlock(address)		((BlockNumber) ((address) >> 16))
#define SiftAddressOffset(address)		((OffsetNumber) ((address) & 0xFFFF))
#define SiftAddressIsPage(address)		(SiftAddressOffset(address) == InvalidOffsetNumber)

/* Ascending, and naming no row twice. */
typedef struct SiftAddresses
{
	SiftAddress *items;
	int			count;
} SiftAddresses;

#endif							/* SIFT_ADDRESS_H */
