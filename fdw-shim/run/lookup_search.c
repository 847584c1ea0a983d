/*
 * lookup_search.c
 *	  Analysing texts and expanding terms for the server, by the normal plan's own code.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "attempt.h"
#include "body.h"
#include "csv.h"
#include "lookup.h"
#include "reply.h"
#include "search.h"

#define MAX_BYTES (256 * 1024 * 1024)

bool
sift_answer_search(StringInfo answer, JsonbContainer *json)
{
	bool		analyses = sift_reply_is(json, "kind", "postings");
	bool		stem = sift_reply_has(json, "stem");
	SiftStep	term = {0};
	SiftBody   *body;
	MemoryContext line_context;
	MemoryContext context;
	Datum		values[2];
	bool		nulls[2];

	if (!analyses && !sift_reply_is(json, "kind", "words"))
		return false;
	if (!analyses)
		term = (SiftStep) {.operation = *sift_reply_string(json, "operation"),.text = sift_reply_string(json, "text")};

	body = sift_open_body(list_make2_oid(INT8OID, TEXTOID));
	line_context = AllocSetContextCreate(CurrentMemoryContext, "sift line", ALLOCSET_DEFAULT_SIZES);
	context = MemoryContextSwitchTo(line_context);
	for (; sift_read_line(body, values, nulls); MemoryContextReset(line_context))
	{
		char	   *result;

		if (nulls[0] || nulls[1])
			sift_reject_reply("it asks for the words of NULL");
		result = analyses ? sift_list_postings(DatumGetTextPP(values[1]), stem) : TextDatumGetCString(values[1]);
		if (!analyses && !sift_term_accepts(&term, result))
			continue;
		appendStringInfo(answer, INT64_FORMAT ",t,", DatumGetInt64(values[0]));
		sift_append_field(answer, result);
		appendStringInfoChar(answer, '\n');
		if (answer->len > MAX_BYTES)
			sift_decline(SIFT_REASON_LARGE_LOOKUP, "too much text is missing from the search sidecar");
	}
	MemoryContextSwitchTo(context);
	MemoryContextDelete(line_context);
	return true;
}
