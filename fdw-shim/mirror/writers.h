/*
 * writers.h
 *	  Which tables this transaction is in the middle of writing.
 */
#ifndef SIFT_WRITERS_H
#define SIFT_WRITERS_H

#include "executor/execdesc.h"

extern List *sift_find_unfinished_writes(const QueryDesc *query);
extern void sift_note_unfinished_writes(EState *estate, List *tables);
extern bool sift_has_unfinished_write(const EState *estate, Oid leaf);

#endif							/* SIFT_WRITERS_H */
