/*
 * shape.h
 *	  What the run history needs from the shim; see protocol/shape.ts.
 */
#ifndef SIFT_SHAPE_H
#define SIFT_SHAPE_H

#include "fragment.h"

/* The query's statement within "source", on one line and without its literals.  Empty if there is no source. */
extern char *sift_mask_statement(const Query *query, const char *source);

/* Tells the server of a decline that the shim made by itself.  A failure to do so is ignored. */
extern void sift_note_decline(const SiftFragment *fragment, const SiftReason *reason, bool planning);

#endif							/* SIFT_SHAPE_H */
