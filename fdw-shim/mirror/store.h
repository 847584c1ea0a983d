/*
 * store.h
 *	  The extension's key-value stores: manifests and mirror definitions.
 */
#ifndef SIFT_STORE_H
#define SIFT_STORE_H

#include "utils/jsonb.h"
#include "utils/snapshot.h"

/* The leaf's manifest as the snapshot sees it, or NULL. */
extern char *sift_read_manifest(Oid leaf, Snapshot snapshot);

/* The options of the table's mirror as of now, or NULL if it has none.  Raises if that cannot be told. */
extern JsonbContainer *sift_read_definition(Oid table);

/* The exclusions that a table took along from a former parent, in the form of a definition, or NULL. */
extern JsonbContainer *sift_read_kept_exclusions(Oid table);

#endif							/* SIFT_STORE_H */
