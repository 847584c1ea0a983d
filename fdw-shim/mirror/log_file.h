/*
 * log_file.h
 *	  A change log as a relation.
 */
#ifndef SIFT_LOG_FILE_H
#define SIFT_LOG_FILE_H

#include "storage/lockdefs.h"
#include "utils/relcache.h"

extern Relation sift_open_log(Oid relid, LOCKMODE lockmode);
extern Relation sift_open_log_of(Relation leaf, LOCKMODE lockmode);

#endif							/* SIFT_LOG_FILE_H */
