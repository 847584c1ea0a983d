/*
 * tree_json.c
 *	  TODO
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/json.h"

#include "tree_writer.h"
#include "type_info.h"

typedef struct WrittenType
{
	Oid			type;
	int32		typmod;
	Oid			collation;
	int			start;
	int			length;
} WrittenType;

void
sift_write(SiftWriter *w, const char *text)
{
	appendStringInfoString(w->json, text);
}

/* Starts an array's element or an object's member. */
void
sift_write_element(SiftWriter *w)
{
	char		last = w->json->data[w->json->len - 1];

	if (last != '[' && last != '{')
		appendStringInfoCharMacro(w->json, ',');
}

/* Without a key, starts an element. */
void
sift_write_key(SiftWriter *w, const char *key)
{
	sift_write_element(w);
	if (key == NULL)
		return;
	appendStringInfoCharMacro(w->json, '"');
	sift_write(w, key);
	sift_write(w, "\":");
}

void
sift_write_string(SiftWriter *w, const char *key, const char *value)
{
	sift_write_key(w, key);
	if (value == NULL)
		sift_write(w, "null");
	else
		escape_json(w->json, value);
}

void
sift_write_int(SiftWriter *w, const char *key, int64 value)
{
	char		digits[MAXINT8LEN + 1];

	sift_write_key(w, key);
	pg_lltoa(value, digits);
	sift_write(w, digits);
}

void
sift_write_bool(SiftWriter *w, const char *key, bool value)
{
	sift_write_key(w, key);
	sift_write(w, value ? "true" : "false");
}

/* A query has few types and many nodes, so the catalog is asked once for each. */
void
sift_write_type(SiftWriter *w, Oid type, int32 typmod, Oid collation)
{
	WrittenType *written;
	ListCell   *cell;

	foreach(cell, w->types)
	{
		written = lfirst(cell);
		if (written->type == type && written->typmod == typmod && written->collation == collation)
		{
			enlargeStringInfo(w->json, written->length);
			appendBinaryStringInfo(w->json, w->json->data + written->start, written->length);
			return;
		}
	}

	written = palloc(sizeof(WrittenType));
	*written = (WrittenType) {type, typmod, collation, w->json->len, 0};
	sift_append_type(w->json, type, typmod, collation);
	written->length = w->json->len - written->start;
	w->types = lappend(w->types, written);
}

void
sift_write_type_of(SiftWriter *w, Node *expr)
{
	sift_write_key(w, "type");
	sift_write_type(w, exprType(expr), exprTypmod(expr), exprCollation(expr));
}
