/*
 * causes.h
 *	  Why parts of a statement stay in PostgreSQL, with the expressions at fault.
 */
#ifndef SIFT_CAUSES_H
#define SIFT_CAUSES_H

#include "utils/jsonb.h"

#include "reason.h"
#include "tree.h"

/* A cause is a List of an Integer and two Strings, so that a plan can carry it.  Its expression may be empty. */
#define sift_cause_code(cause) ((SiftReasonCode) intVal(linitial((List *) (cause))))
#define sift_cause_message(cause) strVal(lsecond((List *) (cause)))
#define sift_cause_expression(cause) strVal(lthird((List *) (cause)))

extern List *sift_make_cause(SiftReasonCode code, const char *message, const char *expression);
extern char *sift_table_name(Oid relid);
extern List *sift_read_causes(JsonbContainer *reply, SiftTree *tree);

#endif							/* SIFT_CAUSES_H */
