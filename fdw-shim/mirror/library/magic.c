/*
 * magic.c
 *	  The library sift_fdw_capture, which holds only what a write needs.
 *
 * A session keeps the libraries that it has loaded, through any upgrade.  One
 * with an older shim could not append to today's logs, and its writes would be
 * missing from answers.  So the triggers call a library that no such session
 * has loaded, and that it can load beside the shim: it has no hooks, settings or
 * other state.  The Makefile lists the files that it shares with the shim.
 */
#include "postgres.h"

#include "fmgr.h"

PG_MODULE_MAGIC;
