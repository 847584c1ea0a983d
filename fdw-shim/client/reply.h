/*
 * reply.h
 *	  Reading the server's replies.  Whatever is malformed ends the attempt.
 */
#ifndef SIFT_REPLY_H
#define SIFT_REPLY_H

#include "utils/jsonb.h"

#include "client.h"

/* Makes a call and parses its reply.  A "declined" reply ends the attempt. */
extern JsonbContainer *sift_ask(SiftCall call, StringInfo request, List *attachments);

/* Of a whole reply, as sift_ask() returned it. */
extern JsonbContainer *sift_copy_reply(JsonbContainer *reply, MemoryContext context);

/* Members of an object.  Only sift_reply_reason's may be absent. */
extern bool sift_reply_has(JsonbContainer *object, const char *key);
extern bool sift_reply_is(JsonbContainer *object, const char *key, const char *value);
extern char *sift_reply_string(JsonbContainer *object, const char *key);
extern int64 sift_reply_integer(JsonbContainer *object, const char *key, int64 max);
extern double sift_reply_number(JsonbContainer *object, const char *key);
extern List *sift_reply_strings(JsonbContainer *object, const char *key);
extern List *sift_reply_integers(JsonbContainer *object, const char *key);
extern JsonbContainer *sift_reply_object(JsonbContainer *object, const char *key);
extern List *sift_reply_objects(JsonbContainer *object, const char *key);
extern SiftReasonCode sift_reply_reason_code(JsonbContainer *object);
extern const SiftReason *sift_reply_reason(JsonbContainer *object, const char *key);

#endif							/* SIFT_REPLY_H */
