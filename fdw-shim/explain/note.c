/*
 * note.c
 *	  TODO
 */
#include "postgres.h"

#include "utils/json.h"

#include "client.h"
#include "note.h"
#include "reply.h"

static void
send_note(void *request)
{
	sift_ask(SIFT_CALL_PLAN, request, NIL);
	sift_end_exchange();
}

void
sift_note_decline(const SiftFragment *fragment, const SiftReason *reason, bool planning)
{
	StringInfoData request;

	initStringInfo(&request);
	appendStringInfo(&request, "{\"call\":\"note\",\"version\":\"%s\",\"planning\":%s,\"reason\":{\"code\":",
					 sift_version, planning ? "true" : "false");
	escape_json(&request, sift_reason_name(reason->code));
	appendStringInfoString(&request, ",\"message\":");
	escape_json(&request, reason->message);
	appendStringInfoString(&request, "},\"fragment\":");
	escape_json(&request, fragment->text);
	appendStringInfoChar(&request, '}');
	sift_attempt_with_server(send_note, &request);
	pfree(request.data);
}
