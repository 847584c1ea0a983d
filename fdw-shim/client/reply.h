/*
 * reply.h
 *	  Reading the JSON of the server's replies, and of stored definitions.
 */
#ifndef SIFT_REPLY_H
#define SIFT_REPLY_H

#include "utils/jsonb.h"

#include "client.h"

extern char *sift_reply_string(JsonbContainer *object, const char *key);
extern bool sift_reply_has(JsonbContainer *object, const char *key);
extern bool sift_reply_is(JsonbContainer *object, const char *key, const char *value);
extern int64 sift_reply_integer(JsonbContainer *object, const char *key, int64 max);
extern double sift_reply_number(JsonbContainer *object, const char *key);
extern List *sift_reply_strings(JsonbContainer *object, const char *key);
extern List *sift_reply_integers(JsonbContainer *object, const char *key);
extern JsonbContainer *sift_reply_object(JsonbContainer *object, const char *key);
extern List *sift_reply_objects(JsonbContainer *object, const char *key);
extern SiftReasonCode sift_reply_reason_code(JsonbContainer *object);
extern const SiftReason *sift_reply_reason(JsonbContainer *object, const char *key);
extern JsonbContainer *sift_copy_reply(JsonbContainer *reply, MemoryContext context);
extern JsonbContainer *sift_ask(SiftCall call, StringInfo request, List *attachments);

#endif							/* SIFT_REPLY_H */
