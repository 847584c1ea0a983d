/*
 * open.h
 *	  Opening a relation without waiting for its lock.
 */
#ifndef SIFT_OPEN_H
#define SIFT_OPEN_H

#include "utils/relcache.h"

extern Relation sift_open_if_free(Oid relid);

#endif							/* SIFT_OPEN_H */
