/*
 * search_match.c
 *	  Running a search program on one row, as the normal plan does.
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "nodes/supportnodes.h"
#include "regex/regex.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/varlena.h"

#include "search.h"

/* What PostgreSQL assumes of its own containment operators. */
#define MATCH_SELECTIVITY 0.001

PG_FUNCTION_INFO_V1(sift_matches);
PG_FUNCTION_INFO_V1(sift_matches_support);
PG_FUNCTION_INFO_V1(sift_text_matches);
PG_FUNCTION_INFO_V1(sift_no_score);

/* Kept for as long as the calls bring the same source. */
typedef struct Program
{
	MemoryContext context;
	MemoryContext scratch;		/* for one term and one word */
	struct varlena *source;
	SiftStep   *steps;
	int			count;
} Program;

static void
pg_attribute_noreturn()
reject_program(void)
{
	ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("this is not a parsed search query"),
					errhint("Use the operator @@>.")));
}

bool
sift_term_accepts(const SiftStep *term, const char *word)
{
	int			edits;

	switch (term->operation)
	{
		case SIFT_WORD:
			return strcmp(term->text, word) == 0;
		case SIFT_WILDCARD:
			return DatumGetBool(DirectFunctionCall2Coll(textlike, C_COLLATION_OID, CStringGetTextDatum(word),
														CStringGetTextDatum(term->text)));
		case SIFT_REGEX:
			return RE_compile_and_execute(cstring_to_text(term->text), (char *) word, strlen(word),
										  REG_ADVANCED | REG_ICASE, C_COLLATION_OID, 0, NULL);
		case SIFT_FUZZY:
			edits = term->text[0] - '0';
			if (edits < 0 || edits > 9)
				reject_program();
			return varstr_levenshtein_less_equal(term->text + 1, strlen(term->text + 1), word, strlen(word),
												 1, 1, 1, edits, true) <= edits;
		default:
			reject_program();
	}
}

static bool
starts_phrase(const char *phrase, const SiftWords *words, int position)
{
	for (; position < words->count; position++)
	{
		int			length = strlen(words->items[position]);

		if (strncmp(phrase, words->items[position], length) != 0)
			return false;
		if (phrase[length] != ' ')
			return phrase[length] == '\0';
		phrase += length + 1;
	}
	return false;
}

static bool
has_term(const SiftStep *term, const SiftWords *words, MemoryContext scratch)
{
	MemoryContext context = MemoryContextSwitchTo(scratch);
	bool		found = false;

	for (int i = 0; i < words->count && !found; i++)
	{
		CHECK_FOR_INTERRUPTS();
		found = term->operation == SIFT_PHRASE ? starts_phrase(term->text, words, i) :
			sift_term_accepts(term, words->items[i]);
		if (!scratch->isReset)
			MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(context);
	return found;
}

/* NULL unless the last call had the same source. */
static Program *
cached_program(FunctionCallInfo fcinfo, struct varlena *source)
{
	Program    *program = fcinfo->flinfo->fn_extra;

	return program != NULL && VARSIZE(program->source) == VARSIZE(source) &&
		memcmp(program->source, source, VARSIZE(source)) == 0 ? program : NULL;
}

static Program *
cache_program(FunctionCallInfo fcinfo, struct varlena *source, ArrayType *lines)
{
	Program    *program = fcinfo->flinfo->fn_extra;
	MemoryContext context;
	Datum	   *line;

	if (program != NULL)
		MemoryContextDelete(program->context);
	fcinfo->flinfo->fn_extra = NULL;
	context = MemoryContextSwitchTo(AllocSetContextCreate(fcinfo->flinfo->fn_mcxt, "sift search", ALLOCSET_SMALL_SIZES));
	program = palloc(sizeof(Program));
	program->context = CurrentMemoryContext;
	program->scratch = AllocSetContextCreate(program->context, "sift search term", ALLOCSET_DEFAULT_SIZES);
	program->source = pg_detoast_datum_copy(source);
	deconstruct_array(lines, TEXTOID, -1, false, TYPALIGN_INT, &line, NULL, &program->count);
	program->steps = palloc(program->count * sizeof(SiftStep));
	for (int i = 0; i < program->count; i++)
	{
		SiftStep   *step = &program->steps[i];
		char	   *item = TextDatumGetCString(line[i]);
		int			used = 0;

		if (sscanf(item, "%c %d %lf%n", &step->operation, &step->number, &step->weight, &used) != 3 ||
			item[used] != ' ' || step->number < 0)
			reject_program();
		step->text = item + used + 1;
	}
	if (program->count < 2 || program->steps[0].operation != SIFT_ANALYZER)
		reject_program();
	MemoryContextSwitchTo(context);
	return fcinfo->flinfo->fn_extra = program;
}

/* NULL if all the fields are. */
static Datum
run_program(FunctionCallInfo fcinfo, const Program *program, NullableDatum *fields, int nfields)
{
	SiftWords  *words = palloc0(nfields * sizeof(SiftWords));
	bool	   *stack = palloc(program->count * sizeof(bool));
	int			height = 0;
	bool		unknown = true;

	for (int i = 0; i < nfields; i++)
	{
		text	   *field = fields[i].isnull ? NULL : DatumGetTextPP(fields[i].value);

		if (field != NULL)
			words[i] = sift_split_words(VARDATA_ANY(field), VARSIZE_ANY_EXHDR(field), program->steps[0].number, NULL);
		unknown &= field == NULL;
	}

	for (const SiftStep *step = program->steps + 1; step < program->steps + program->count; step++)
	{
		int			holding = 0;

		switch (step->operation)
		{
			case SIFT_ALL:
			case SIFT_ANY:
			case SIFT_NOT:
				if (step->number > height)
					reject_program();
				for (int i = 0; i < step->number; i++)
					holding += stack[--height];
				stack[height++] = step->operation == SIFT_ALL ? holding == step->number :
					step->operation == SIFT_ANY ? holding > 0 : holding == 0;
				break;
			case SIFT_UNKNOWN:
			case SIFT_NO_QUERY:
				unknown = step->operation == SIFT_UNKNOWN;
				break;
			default:
				if (step->number >= nfields)
					reject_program();
				stack[height++] = has_term(step, &words[step->number], program->scratch);
		}
	}
	if (height != 1)
		reject_program();
	if (unknown && !stack[0])
		PG_RETURN_NULL();
	PG_RETURN_BOOL(stack[0]);
}

/* sift.matches(program text[], VARIADIC fields "any") */
Datum
sift_matches(PG_FUNCTION_ARGS)
{
	ArrayType  *lines;
	Program    *program;

	if (PG_ARGISNULL(0))
		PG_RETURN_NULL();
	lines = PG_GETARG_ARRAYTYPE_P(0);
	program = cached_program(fcinfo, (struct varlena *) lines);
	if (program == NULL)
	{
		for (int i = 1; i < PG_NARGS(); i++)
			if (get_fn_expr_argtype(fcinfo->flinfo, i) != TEXTOID)
				ereport(ERROR, (errcode(ERRCODE_DATATYPE_MISMATCH), errmsg("only text can be searched")));
		program = cache_program(fcinfo, (struct varlena *) lines, lines);
	}
	return run_program(fcinfo, program, fcinfo->args + 1, PG_NARGS() - 1);
}

Datum
sift_matches_support(PG_FUNCTION_ARGS)
{
	Node	   *request = (Node *) PG_GETARG_POINTER(0);

	if (!IsA(request, SupportRequestSelectivity))
		PG_RETURN_POINTER(NULL);
	((SupportRequestSelectivity *) request)->selectivity = MATCH_SELECTIVITY;
	PG_RETURN_POINTER(request);
}

/* The operator where no planner has bound it, as in a constraint. */
Datum
sift_text_matches(PG_FUNCTION_ARGS)
{
	text	   *query = PG_GETARG_TEXT_P(1);
	Program    *program = cached_program(fcinfo, query);

	if (program == NULL)
	{
		Datum		item = PointerGetDatum(query);
		Datum		lines = sift_make_program(construct_array(&item, 1, TEXTOID, -1, false, TYPALIGN_INT), false,
											  construct_empty_array(TEXTOID), construct_empty_array(FLOAT8OID));

		program = cache_program(fcinfo, query, DatumGetArrayTypeP(lines));
	}
	return run_program(fcinfo, program, fcinfo->args, 1);
}

/* A score needs the whole table's statistics, which one row does not tell. */
Datum
sift_no_score(PG_FUNCTION_ARGS)
{
	ereport(ERROR,
			(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			 errmsg("sift.score() needs the sift server, which did not compute it for this query"),
			 errhint("Check that \"sift serve\" runs; sift.explain_why() tells what else kept the query from it.  "
					 "It may help to rank in a subquery of its own, and join the rest to that.")));
}
