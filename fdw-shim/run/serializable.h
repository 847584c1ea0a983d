/*
 * serializable.h
 *	  Which statements DuckDB may answer under SERIALIZABLE.
 */
#ifndef SIFT_SERIALIZABLE_H
#define SIFT_SERIALIZABLE_H

#include "nodes/execnodes.h"

#include "fragment.h"

extern void sift_check_isolation(Query *statement, PlannedStmt *normal);
extern List *sift_tables_to_track(const SiftFragment *fragment, EState *estate, bool has_rows);

#endif							/* SIFT_SERIALIZABLE_H */
