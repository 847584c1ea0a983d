/*
 * plan_memo.c
 *	  The server's latest replies to plan calls.
 *
 * The cuts depend on nothing but the request, which holds the whole tree.  So
 * a repeated query can save the round trip, a sixth of an answer from a rollup.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "client.h"
#include "plan_memo.h"
#include "reply.h"

#define MEMO_SLOTS 64
/* With the slots, this bounds a backend's memory to a few megabytes. */
#define LONGEST_REQUEST (32 * 1024)

typedef struct Memo
{
	char	   *request;		/* NULL in a free slot */
	Jsonb	   *reply;
} Memo;

static Memo memos[MEMO_SLOTS];

static Jsonb *
copy_jsonb(Jsonb *value)
{
	return DatumGetJsonbP(datumCopy(JsonbPGetDatum(value), false, -1));
}

static void
remember(Memo *memo, StringInfo request, JsonbContainer *reply)
{
	MemoryContext context = MemoryContextSwitchTo(TopMemoryContext);

	if (memo->request != NULL)
	{
		pfree(memo->request);
		pfree(memo->reply);
		memo->request = NULL;
	}
	memo->reply = copy_jsonb((Jsonb *) ((char *) reply - offsetof(Jsonb, root)));
	memo->request = pstrdup(request->data);
	MemoryContextSwitchTo(context);
}

JsonbContainer *
sift_ask_plan(StringInfo request)
{
	Memo	   *memo = &memos[hash_bytes((unsigned char *) request->data, request->len) % MEMO_SLOTS];
	JsonbContainer *reply;

	if (memo->request != NULL && strcmp(memo->request, request->data) == 0)
		return &copy_jsonb(memo->reply)->root;

	reply = sift_ask(SIFT_CALL_PLAN, request, NIL);
	if (!sift_reply_is(reply, "reply", "plan"))
		sift_reject_reply("it is not a plan");
	sift_end_exchange();
	if (request->len <= LONGEST_REQUEST && sift_reply_has(reply, "reusable"))
		remember(memo, request, reply);
	return reply;
}
