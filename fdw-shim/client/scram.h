/*
 * scram.h
 *	  SCRAM-SHA-256 on a connection without TLS.
 */
#ifndef SIFT_SCRAM_H
#define SIFT_SCRAM_H

#include "lib/stringinfo.h"

/* Sends one "p" message, and returns the data of the authentication request that follows, which must be of this kind. */
typedef char *(*SiftScramStep) (StringInfo message, int32 expected);

extern bool sift_scram_authenticate(const char *password, SiftScramStep step);

#endif							/* SIFT_SCRAM_H */
