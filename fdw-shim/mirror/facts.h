/*
 * facts.h
 *	  What a generation relies on.  The shim only observes; mirror/ compares.
 */
#ifndef SIFT_FACTS_H
#define SIFT_FACTS_H

#include "access/tupdesc.h"
#include "utils/relcache.h"
#include "utils/snapshot.h"

#include "capture.h"

extern char *sift_leaf_facts(Relation leaf, Relation log, const SiftCapture *capture, Snapshot snapshot);
extern char *sift_column_facts(Form_pg_attribute column);
extern char *sift_column_labels(Form_pg_attribute column);

#endif							/* SIFT_FACTS_H */
