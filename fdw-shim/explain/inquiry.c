/*
 * inquiry.c
 *	  What sift.explain_why() and sift.suggest() learn about a statement.
 *
 * It is planned and its executor started as for plain EXPLAIN, so nothing runs
 * and the same privileges are needed.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_am.h"
#include "catalog/pg_class.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "tcop/tcopprot.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/json.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "causes.h"
#include "explain.h"
#include "foreign.h"
#include "normalize.h"
#include "not_in.h"
#include "planner.h"
#include "relation.h"
#include "reply.h"
#include "scan.h"
#include "search.h"
#include "settings.h"
#include "tree_function.h"

PG_FUNCTION_INFO_V1(sift_inquire);

typedef struct Inquiry
{
	char	   *sql;
	Query	   *query;
	bool		advises;
	PlannedStmt *normal;
	int			scans;
	List	   *causes;
	StringInfoData fragments;	/* their assessments, as JSON with commas between */
	const SiftReason *undescribed;
	StringInfoData not_in;		/* the members of a JSON object */
	char	   *assessment;		/* of the statement */
} Inquiry;

static void
add_cause(Inquiry *inquiry, SiftReasonCode code, const char *message, const char *expression)
{
	inquiry->causes = list_append_unique(inquiry->causes, sift_make_cause(code, message, expression));
}

/* Unless the causes already have it, with its expression. */
static void
add_reason(Inquiry *inquiry, const SiftReason *reason)
{
	ListCell   *cell;

	if (reason == NULL)
		return;
	foreach(cell, inquiry->causes)
		if (strcmp(sift_cause_message(lfirst(cell)), reason->message) == 0)
			return;
	add_cause(inquiry, reason->code, reason->message, "");
}

static void
describe(Inquiry *inquiry, ForeignScanState *scan, const SiftFragment *fragment)
{
	SiftRows	described = {0};
	const SiftReason *reason = sift_describe(scan, fragment, inquiry->advises, &described);

	add_reason(inquiry, reason);
	if (reason != NULL)
		inquiry->undescribed = sift_make_reason(reason->code, pstrdup(reason->message));
	if (described.reply == NULL || !inquiry->advises)
		return;
	if (inquiry->fragments.len > 0)
		appendStringInfoChar(&inquiry->fragments, ',');
	JsonbToCString(&inquiry->fragments, sift_reply_object(described.reply, "assessment"), 0);
}

static bool
visit_scans(PlanState *node, Inquiry *inquiry)
{
	const SiftFragment *fragment = sift_fragment_of(node);

	if (fragment == NULL)
		return planstate_tree_walker(node, visit_scans, inquiry);
	inquiry->scans++;
	inquiry->causes = list_concat_unique(inquiry->causes, fragment->causes);
	add_reason(inquiry, fragment->declined);
	if (fragment->text != NULL)
		describe(inquiry, (ForeignScanState *) node, fragment);
	return false;
}

static void
set_for_now(const char *name, const char *value)
{
	set_config_option(name, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
}

static PlannedStmt *
plan(Inquiry *inquiry, bool enabled)
{
	set_for_now("sift.enabled", enabled ? "on" : "off");
	return pg_plan_query(copyObject(inquiry->query), inquiry->sql, CURSOR_OPT_PARALLEL_OK, NULL);
}

/* The planner says nothing of a statement that it never offered to the server. */
static void
explain_silence(Inquiry *inquiry)
{
	int			known = list_length(inquiry->causes);
	ListCell   *cell;

	if (!OidIsValid(sift_server_oid()))
		add_cause(inquiry, SIFT_REASON_UNAVAILABLE, "this database has no foreign server \"sift\"; run sift init", "");
	if (inquiry->query->hasModifyingCTE || inquiry->normal->rowMarks != NIL)
		add_cause(inquiry, SIFT_REASON_LOCKS, "the statement locks rows, or changes them in a WITH", "");
	foreach(cell, inquiry->normal->rtable)
	{
		RangeTblEntry *range = lfirst_node(RangeTblEntry, cell);

		if (range->rtekind == RTE_RELATION && range->inFromCl && range->requiredPerms != 0 &&
			range->relkind != RELKIND_VIEW && range->relkind != RELKIND_FOREIGN_TABLE &&
			sift_relation_source(range->relid, true) != SIFT_SOURCE_MIRROR)
			add_cause(inquiry, SIFT_REASON_NOT_MIRRORED, psprintf("%s is not mirrored", sift_table_name(range->relid)),
					  sift_table_name(range->relid));
	}
	if (list_length(inquiry->causes) == known)
		add_cause(inquiry, SIFT_REASON_NO_GAIN, "the normal plan reads no mirrored table", "");
}

static void
append_member(StringInfo json, const char *key, const char *value)
{
	appendStringInfo(json, "%s\"%s\":", json->len > 0 && json->data[json->len - 1] != '{' ? "," : "", key);
	escape_json(json, value);
}

/* Planning the text shows that it works. */
static void
try_not_exists(Inquiry *inquiry)
{
	const char *kept;
	char	   *sql = sift_rewrite_not_in(inquiry->sql, &kept);

	if (kept != NULL)
		append_member(&inquiry->not_in, "kept", kept);
	if (sql == NULL)
		return;
	append_member(&inquiry->not_in, "rewritten", sql);
	appendStringInfo(&inquiry->not_in, ",\"rewrittenCost\":%.0f",
					 pg_plan_query(sift_analyze(sql), sql, CURSOR_OPT_PARALLEL_OK, NULL)->planTree->total_cost);
}

/* Settings that keep the statement from the server are named, then lifted to see what else would. */
static void
examine(Inquiry *inquiry)
{
	int			nestlevel = NewGUCNestLevel();
	QueryDesc  *desc;
	Query	   *expanded = copyObject(inquiry->query);
	bool		foreign = sift_expand_foreign_tables(expanded);
	SiftSearchUse search;

	sift_bind_search(expanded, &search);
	if (!sift_enabled)
		add_cause(inquiry, SIFT_REASON_DISABLED, "sift.enabled is off", "");
	if (!sift_transparent && !search.declared && !foreign)
		add_cause(inquiry, SIFT_REASON_NOT_TRANSPARENT, "the query names no foreign table of sift's, and sift.transparent is off", "");
	inquiry->normal = plan(inquiry, false);
	ExecCheckRTPerms(inquiry->normal->rtable, true);
	add_reason(inquiry, search.scored ? NULL : sift_too_cheap(inquiry->normal));
	if (inquiry->advises)
		try_not_exists(inquiry);

	set_for_now("sift.transparent", "on");
	if (sift_too_cheap(inquiry->normal) != NULL)
		set_for_now("sift.min_cost", "0");
	desc = CreateQueryDesc(plan(inquiry, true), inquiry->sql, GetActiveSnapshot(), InvalidSnapshot,
						   None_Receiver, NULL, NULL, 0);
	ExecutorStart(desc, EXEC_FLAG_EXPLAIN_ONLY);
	visit_scans(desc->planstate, inquiry);
	ExecutorEnd(desc);
	FreeQueryDesc(desc);
	if (inquiry->scans == 0)
		explain_silence(inquiry);
	AtEOXact_GUC(true, nestlevel);
}

static void
append_causes(StringInfo json, List *causes)
{
	ListCell   *cell;

	appendStringInfoString(json, "\"causes\":[");
	foreach(cell, causes)
	{
		appendStringInfoString(json, foreach_current_index(cell) > 0 ? ",{" : "{");
		append_member(json, "code", sift_reason_name(sift_cause_code(lfirst(cell))));
		append_member(json, "message", sift_cause_message(lfirst(cell)));
		append_member(json, "expression", sift_cause_expression(lfirst(cell)));
		appendStringInfoChar(json, '}');
	}
	appendStringInfoChar(json, ']');
}

/* NULL if `sift add` would take the table. */
static const char *
obstacle_to_mirror(Oid relid)
{
	Form_pg_class class = (Form_pg_class) GETSTRUCT(SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(relid)));

	if (relid < FirstNormalObjectId)
		return "belongs to PostgreSQL";
	if (class->relpersistence != RELPERSISTENCE_PERMANENT)
		return "is temporary or unlogged";
	if (class->relkind == RELKIND_PARTITIONED_TABLE ||
		(class->relkind == RELKIND_RELATION && class->relam == HEAP_TABLE_AM_OID))
		return NULL;
	return "is not an ordinary table";
}

static void
append_obstacles(StringInfo json, SiftTree *tree)
{
	ListCell   *cell;

	appendStringInfoString(json, ",\"obstacles\":[");
	foreach(cell, tree->nodes)
	{
		SiftNode   *node = lfirst(cell);
		Oid			relid = node->kind == SIFT_NODE_TABLE ? ((RangeTblEntry *) node->node)->relid : InvalidOid;
		const char *obstacle = OidIsValid(relid) ? obstacle_to_mirror(relid) : NULL;

		if (obstacle != NULL)
			appendStringInfo(json, "%s{\"oid\":%u,\"why\":\"%s\"}",
							 json->data[json->len - 1] == '[' ? "" : ",", relid, obstacle);
	}
	appendStringInfoChar(json, ']');
}

static void
ask_for_advice(void *arg)
{
	Inquiry    *inquiry = arg;
	Query	   *query = copyObject(inquiry->query);
	StringInfoData request;
	JsonbContainer *reply;

	if (!OidIsValid(sift_server_oid()))
		sift_decline(SIFT_REASON_UNAVAILABLE, "this database has no foreign server \"sift\"; run sift init");
	initStringInfo(&request);
	appendStringInfo(&request, "{\"call\":\"advise\",\"version\":\"%s\",\"cost\":%.0f,\"fragments\":[%s],\"notIn\":{%s},",
					 sift_version, inquiry->normal->planTree->total_cost, inquiry->fragments.data, inquiry->not_in.data);
	append_causes(&request, inquiry->causes);
	if (inquiry->undescribed != NULL)
	{
		appendStringInfoString(&request, ",\"undescribed\":{");
		append_member(&request, "code", sift_reason_name(inquiry->undescribed->code));
		append_member(&request, "message", inquiry->undescribed->message);
		appendStringInfoChar(&request, '}');
	}
	appendStringInfoString(&request, ",\"query\":");
	sift_expand_foreign_tables(query);
	append_obstacles(&request, sift_serialize(sift_normalize(query), &request));
	appendStringInfoChar(&request, '}');

	reply = sift_ask(SIFT_CALL_PLAN, &request, NIL);
	sift_end_exchange();
	inquiry->assessment = JsonbToCString(NULL, sift_reply_object(reply, "assessment"), 0);
}

static void
append_assessment(StringInfo json, Inquiry *inquiry)
{
	const SiftReason *reason = sift_converse(ask_for_advice, inquiry);

	appendStringInfo(json, ",\"assessment\":%s", reason == NULL ? inquiry->assessment :
					 "{\"findings\":[{\"check\":\"all\",\"verdict\":\"not assessed\"");
	if (reason == NULL)
		return;
	append_member(json, "why", reason->message);
	appendStringInfoString(json, "}]}");
}

Datum
sift_inquire(PG_FUNCTION_ARGS)
{
	Inquiry		inquiry = {.sql = text_to_cstring(PG_GETARG_TEXT_PP(0)),.advises = PG_GETARG_BOOL(1)};
	SiftExplaining before = sift_explaining;
	StringInfoData json;

	if (sift_client_is_busy())
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_IN_USE),
				 errmsg("sift cannot be asked about a query from inside one that it is running")));
	inquiry.query = sift_analyze(inquiry.sql);
	initStringInfo(&inquiry.fragments);
	initStringInfo(&inquiry.not_in);
	PG_TRY();
	{
		sift_explaining = SIFT_EXPLAINING;
		examine(&inquiry);
	}
	PG_FINALLY();
	{
		sift_explaining = before;
	}
	PG_END_TRY();

	initStringInfo(&json);
	appendStringInfoChar(&json, '{');
	append_causes(&json, inquiry.causes);
	if (inquiry.advises)
		append_assessment(&json, &inquiry);
	appendStringInfoChar(&json, '}');
	PG_RETURN_TEXT_P(cstring_to_text_with_len(json.data, json.len));
}
