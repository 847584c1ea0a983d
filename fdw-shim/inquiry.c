/*
 * inquiry.c
 *	  What sift.explain_why() and sift.suggest() learn about a statement.
 *
 * It is planned and its executor started as for plain EXPLAIN, so nothing runs
 * and the same privileges are needed.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "tcop/tcopprot.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/json.h"
#include "utils/snapmgr.h"

#include "causes.h"
#include "explain.h"
#include "foreign.h"
#include "normalize.h"
#include "planner.h"
#include "relation.h"
#include "reply.h"
#include "scan.h"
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
	StringInfoData findings;	/* JSON: the elements of an array of arrays */
} Inquiry;

static void
add_cause(Inquiry *inquiry, const char *code, const char *message, const char *expression)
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
add_findings(Inquiry *inquiry, JsonbContainer *reply)
{
	if (inquiry->findings.len > 0)
		appendStringInfoChar(&inquiry->findings, ',');
	JsonbToCString(&inquiry->findings, sift_reply_object(reply, "findings"), 0);
}

static bool
visit_scans(PlanState *node, Inquiry *inquiry)
{
	const SiftFragment *fragment = sift_fragment_of(node);
	SiftRows	described = {0};

	if (fragment == NULL)
		return planstate_tree_walker(node, visit_scans, inquiry);
	inquiry->scans++;
	inquiry->causes = list_concat_unique(inquiry->causes, fragment->causes);
	add_reason(inquiry, fragment->declined);
	if (fragment->text != NULL)
		add_reason(inquiry, sift_describe((ForeignScanState *) node, fragment, inquiry->advises, &described));
	if (described.reply != NULL && inquiry->advises)
		add_findings(inquiry, described.reply);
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
		add_cause(inquiry, "unavailable", "this database has no foreign server \"sift\"; run sift init", "");
	if (inquiry->query->hasModifyingCTE || inquiry->normal->rowMarks != NIL)
		add_cause(inquiry, "locks", "the statement locks rows, or changes them in a WITH", "");
	foreach(cell, inquiry->normal->rtable)
	{
		RangeTblEntry *range = lfirst_node(RangeTblEntry, cell);

		if (range->rtekind == RTE_RELATION && range->inFromCl && range->requiredPerms != 0 &&
			range->relkind != RELKIND_VIEW && range->relkind != RELKIND_FOREIGN_TABLE &&
			sift_relation_source(range->relid, true) != SIFT_SOURCE_MIRROR)
			add_cause(inquiry, "not-mirrored", psprintf("%s is not mirrored", sift_table_name(range->relid)),
					  sift_table_name(range->relid));
	}
	if (list_length(inquiry->causes) == known)
		add_cause(inquiry, "no-cut", "the normal plan reads no mirrored table", "");
}

/* Settings that keep the statement from the server are named, then lifted to see what else would. */
static void
examine(Inquiry *inquiry)
{
	int			nestlevel = NewGUCNestLevel();
	QueryDesc  *desc;

	if (!sift_enabled)
		add_cause(inquiry, "disabled", "sift.enabled is off", "");
	if (!sift_transparent && !sift_expand_foreign_tables(copyObject(inquiry->query)))
		add_cause(inquiry, "not-transparent", "the query names no foreign table of sift's, and sift.transparent is off", "");
	inquiry->normal = plan(inquiry, false);
	ExecCheckRTPerms(inquiry->normal->rtable, true);
	add_reason(inquiry, sift_too_cheap(inquiry->normal));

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
		appendStringInfoString(json, foreach_current_index(cell) > 0 ? ",{\"code\":" : "{\"code\":");
		escape_json(json, sift_cause_code(lfirst(cell)));
		appendStringInfoString(json, ",\"message\":");
		escape_json(json, sift_cause_message(lfirst(cell)));
		appendStringInfoString(json, ",\"expression\":");
		escape_json(json, sift_cause_expression(lfirst(cell)));
		appendStringInfoChar(json, '}');
	}
	appendStringInfoChar(json, ']');
}

Datum
sift_inquire(PG_FUNCTION_ARGS)
{
	Inquiry		inquiry = {.sql = text_to_cstring(PG_GETARG_TEXT_PP(0)),.advises = PG_GETARG_BOOL(1)};
	SiftExplaining before = sift_explaining;
	StringInfoData json;

	inquiry.query = sift_analyze(inquiry.sql);
	initStringInfo(&inquiry.findings);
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
	appendStringInfoChar(&json, '}');
	PG_RETURN_TEXT_P(cstring_to_text_with_len(json.data, json.len));
}
