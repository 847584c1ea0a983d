/*
 * capture.h
 *	  The triggers that write a leaf's changes to its mirror's log.
 */
#ifndef SIFT_CAPTURE_H
#define SIFT_CAPTURE_H

#include "storage/block.h"
#include "utils/relcache.h"

/* One each for INSERT, UPDATE and DELETE. */
#define SIFT_CAPTURE_TRIGGERS 3

/* The name, in pg_toast, of a mirrored relation's log. */
#define SiftLogName(mirror) psprintf("sift_log_%u", RelationGetRelid(mirror))

typedef struct SiftCapture
{
	Oid			function;		/* of the triggers, which is how to know them */
	Oid			log;
	BlockNumber log_limit;		/* in pages of entries */
} SiftCapture;

extern Oid	sift_capture_function(void);
extern bool sift_find_capture(Relation leaf, SiftCapture *capture);

#endif							/* SIFT_CAPTURE_H */
