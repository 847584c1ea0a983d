/*
 * scram.h
 *	  SCRAM-SHA-256 on a connection without TLS.
 */
#ifndef SIFT_SCRAM_H
#define SIFT_SCRAM_H

#include "lib/stringinfo.h"

/* Sends one "p" message, and returns the data of the authentication request that follows, which must be of this kind. */
typedef char *(*SiftScramStep) (StringInfo message, int32 expected);

/* After the server's offer of SASL.  True if it proved that it knows the password. */
extern bool sift_scram_authenticate(const char *password, SiftScramStep step);

#endif							/* SIFT_SCRAM_H */
