/*
 * note.h
 *	  Telling the run history of a decline that the shim made by itself.
 */
#ifndef SIFT_NOTE_H
#define SIFT_NOTE_H

#include "fragment.h"

extern void sift_note_decline(const SiftFragment *fragment, const SiftReason *reason, bool planning);

#endif							/* SIFT_NOTE_H */
