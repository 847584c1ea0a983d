/*
 * version.c
 *	  The shim's version, and asking the server for its own.
 */
#include "postgres.h"

#include "fmgr.h"
#include "utils/builtins.h"
#include "utils/json.h"

#include "client.h"

PG_FUNCTION_INFO_V1(sift_library_version);
PG_FUNCTION_INFO_V1(sift_ping);

/* The Makefile takes it from the control file. */
const char *const sift_version = SIFT_VERSION;

/* sift.version() */
Datum
sift_library_version(PG_FUNCTION_ARGS)
{
	PG_RETURN_TEXT_P(cstring_to_text(sift_version));
}

static void
ping(void *reply)
{
	StringInfoData request;

	initStringInfo(&request);
	appendStringInfo(&request, "{\"call\":\"ping\",\"version\":\"%s\"}", sift_version);
	/* It gets a plan's short deadline. */
	appendStringInfoString(reply, sift_call(SIFT_CALL_PLAN, &request, NIL));
	sift_end_exchange();
}

/* sift.ping(): the server's reply, or a decline that says why there is none. */
Datum
sift_ping(PG_FUNCTION_ARGS)
{
	StringInfo	reply = makeStringInfo();
	const SiftReason *reason;

	if (sift_client_is_busy())
		elog(ERROR, "sift.ping() cannot run inside a query that sift is answering");
	reason = sift_attempt_with_server(ping, reply);
	if (reason != NULL)
	{
		resetStringInfo(reply);
		appendStringInfoString(reply, "{\"reply\":\"declined\",\"reason\":{\"code\":");
		escape_json(reply, sift_reason_name(reason->code));
		appendStringInfoString(reply, ",\"message\":");
		escape_json(reply, reason->message);
		appendStringInfoString(reply, "}}");
	}
	PG_RETURN_DATUM(DirectFunctionCall1(json_in, CStringGetDatum(reply->data)));
}
