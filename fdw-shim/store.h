/*
 * store.h
 *	  The extension's key-value stores: manifests and mirror definitions.
 */
#ifndef SIFT_STORE_H
#define SIFT_STORE_H

#include "utils/snapshot.h"

/* The leaf's manifest as the snapshot sees it, or NULL. */
extern char *sift_read_manifest(Oid leaf, Snapshot snapshot);

#endif							/* SIFT_STORE_H */
