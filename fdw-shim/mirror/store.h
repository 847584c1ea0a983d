/*
 * store.h
 *	  The extension's key-value stores, such as the mirrors' definitions.
 */
#ifndef SIFT_STORE_H
#define SIFT_STORE_H

#include "utils/jsonb.h"

extern JsonbContainer *sift_read_definition(Oid table);
extern JsonbContainer *sift_read_kept_exclusions(Oid table);

#endif							/* SIFT_STORE_H */
