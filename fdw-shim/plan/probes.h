/*
 * probes.h
 *	  Normal plans that DuckDB cannot match, because it has no indexes.
 */
#ifndef SIFT_PROBES_H
#define SIFT_PROBES_H

#include "nodes/plannodes.h"

extern bool sift_probes_without_equality(PlannedStmt *statement);

#endif							/* SIFT_PROBES_H */
