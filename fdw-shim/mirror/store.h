/*
 * store.h
 *	  The extension's key-value stores: manifests and mirror definitions.
 */
#ifndef SIFT_STORE_H
#define SIFT_STORE_H

#include "utils/jsonb.h"
#include "utils/snapshot.h"

extern char *sift_read_manifest(Oid leaf, Snapshot snapshot);
extern JsonbContainer *sift_read_definition(Oid table);
extern JsonbContainer *sift_read_kept_exclusions(Oid table);

#endif							/* SIFT_STORE_H */
