/*
 * versions.h
 *	  Naming the live rows that a snapshot sees, without reading their values.
 */
#ifndef SIFT_VERSIONS_H
#define SIFT_VERSIONS_H

#include "changelog.h"

extern void sift_name_versions(StringInfo csv, Relation leaf, SiftChanges changes, Snapshot snapshot);
extern char *sift_version_epoch(void);

#endif							/* SIFT_VERSIONS_H */
