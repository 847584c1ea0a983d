/*
 * conflicts.h
 *	  Telling SERIALIZABLE's bookkeeping that whole tables have been read.
 */
#ifndef SIFT_CONFLICTS_H
#define SIFT_CONFLICTS_H

#include "nodes/pg_list.h"
#include "utils/snapshot.h"

extern bool sift_reads_are_tracked(void);
extern void sift_track_full_reads(List *leaves, Snapshot snapshot);

#endif							/* SIFT_CONFLICTS_H */
