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

/*
 * Text that changes whenever the leaf may have changed without its log showing
 * it.  NULL if changes are not being captured, or if the snapshot and the
 * present disagree.  The caller has locked both relations.
 */
extern char *sift_leaf_facts(Relation leaf, Relation log, const SiftCapture *capture, Snapshot snapshot);

/* Text that changes whenever a stored value's text or meaning may have. */
extern char *sift_column_facts(Form_pg_attribute column);

/* A JSON object of the labels that may appear in the column's text, by oid.  NULL if no enum's can. */
extern char *sift_column_labels(Form_pg_attribute column);

#endif							/* SIFT_FACTS_H */
