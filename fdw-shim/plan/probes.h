/*
 * probes.h
 *	  Normal plans that DuckDB cannot match, because it has no indexes.
 */
#ifndef SIFT_PROBES_H
#define SIFT_PROBES_H

#include "nodes/plannodes.h"

/* Does it search a mirrored table's index for many rows, by anything but one equality? */
extern bool sift_probes_without_equality(PlannedStmt *statement);

#endif							/* SIFT_PROBES_H */
