/*
 * old_log.h
 *	  Writing to a change log of version 0.1.0.
 */
#ifndef SIFT_OLD_LOG_H
#define SIFT_OLD_LOG_H

#include "changelog.h"

extern bool sift_lock_old_log(Oid relid);
extern bool sift_append_old_entry(Relation log, SiftLogEntry *entry, BlockNumber limit);

#endif							/* SIFT_OLD_LOG_H */
