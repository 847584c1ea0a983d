/*
 * reply.c
 *	  Reading the JSON of the server's replies.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "reply.h"

static void
pg_attribute_noreturn()
reject_member(const char *key)
{
	sift_reject_reply(psprintf("\"%s\" is missing or malformed", key));
}

static JsonbValue *
find_member(JsonbContainer *object, const char *key)
{
	if (!JsonContainerIsObject(object))
		reject_member(key);
	return getKeyJsonValueFromContainer(object, key, strlen(key), NULL);
}

static JsonbValue *
expect(JsonbValue *value, enum jbvType type, const char *key)
{
	if (value == NULL || value->type != type)
		reject_member(key);
	return value;
}

static int64
as_integer(JsonbValue *value, const char *key, int64 max)
{
	Numeric		number = expect(value, jbvNumeric, key)->val.numeric;
	int64		integer = DatumGetInt64(DirectFunctionCall1(numeric_int8, NumericGetDatum(number)));

	if (integer < 0 || integer > max)
		reject_member(key);
	return integer;
}

static List *
elements(JsonbContainer *object, const char *key)
{
	JsonbContainer *array = sift_reply_object(object, key);
	List	   *values = NIL;

	if (!JsonContainerIsArray(array))
		reject_member(key);
	for (uint32 i = 0; i < JsonContainerSize(array); i++)
		values = lappend(values, getIthJsonbValueFromContainer(array, i));
	return values;
}

char *
sift_reply_string(JsonbContainer *object, const char *key)
{
	JsonbValue *value = expect(find_member(object, key), jbvString, key);

	return pnstrdup(value->val.string.val, value->val.string.len);
}

bool
sift_reply_has(JsonbContainer *object, const char *key)
{
	return find_member(object, key) != NULL;
}

bool
sift_reply_is(JsonbContainer *object, const char *key, const char *value)
{
	return strcmp(sift_reply_string(object, key), value) == 0;
}

int64
sift_reply_integer(JsonbContainer *object, const char *key, int64 max)
{
	return as_integer(find_member(object, key), key, max);
}

double
sift_reply_number(JsonbContainer *object, const char *key)
{
	Numeric		number = expect(find_member(object, key), jbvNumeric, key)->val.numeric;

	return DatumGetFloat8(DirectFunctionCall1(numeric_float8, NumericGetDatum(number)));
}

List *
sift_reply_strings(JsonbContainer *object, const char *key)
{
	List	   *values = elements(object, key);
	ListCell   *cell;

	foreach(cell, values)
	{
		JsonbValue *value = expect(lfirst(cell), jbvString, key);

		lfirst(cell) = pnstrdup(value->val.string.val, value->val.string.len);
	}
	return values;
}

List *
sift_reply_integers(JsonbContainer *object, const char *key)
{
	List	   *values = elements(object, key);
	List	   *integers = NIL;
	ListCell   *cell;

	foreach(cell, values)
		integers = lappend_int(integers, as_integer(lfirst(cell), key, PG_INT32_MAX));
	return integers;
}

JsonbContainer *
sift_reply_object(JsonbContainer *object, const char *key)
{
	return expect(find_member(object, key), jbvBinary, key)->val.binary.data;
}

List *
sift_reply_objects(JsonbContainer *object, const char *key)
{
	List	   *values = elements(object, key);
	ListCell   *cell;

	foreach(cell, values)
		lfirst(cell) = expect(lfirst(cell), jbvBinary, key)->val.binary.data;
	return values;
}

SiftReasonCode
sift_reply_reason_code(JsonbContainer *object)
{
	SiftReasonCode code;

	if (!sift_find_reason_code(sift_reply_string(object, "code"), &code))
		sift_reject_reply("it names an unknown reason");
	return code;
}

const SiftReason *
sift_reply_reason(JsonbContainer *object, const char *key)
{
	JsonbContainer *reason;

	if (!sift_reply_has(object, key))
		return NULL;
	reason = sift_reply_object(object, key);
	return sift_make_reason(sift_reply_reason_code(reason), sift_reply_string(reason, "message"));
}

JsonbContainer *
sift_copy_reply(JsonbContainer *reply, MemoryContext context)
{
	Jsonb	   *whole = (Jsonb *) ((char *) reply - offsetof(Jsonb, root));

	return &((Jsonb *) memcpy(MemoryContextAlloc(context, VARSIZE(whole)), whole, VARSIZE(whole)))->root;
}

JsonbContainer *
sift_ask(SiftCall call, StringInfo request, List *attachments)
{
	char	   *text = sift_call(call, request, attachments);
	JsonbContainer *reply = &DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum(text)))->root;

	if (sift_reply_is(reply, "reply", "declined"))
	{
		const SiftReason *reason = sift_reply_reason(reply, "reason");

		if (reason == NULL)
			reject_member("reason");
		sift_end_exchange();
		sift_decline(reason->code, "%s", reason->message);
	}
	return reply;
}
