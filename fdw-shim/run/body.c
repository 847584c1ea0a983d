/*
 * body.c
 *	  Reading the CSV body of a reply as values.
 *
 * Values are made only by input functions, from text of a checked encoding, so
 * no body can produce a datum that would crash the backend.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/fmgroids.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"

#include "body.h"
#include "client.h"
#include "type_info.h"

typedef struct Column
{
	FmgrInfo	input;
	Oid			ioparam;
} Column;

struct SiftBody
{
	StringInfoData buffer;		/* its cursor is the start of the next line */
	int			ncolumns;
	Column		columns[FLEXIBLE_ARRAY_MEMBER];
};

void
sift_require_portable(Oid type)
{
	if (!sift_type_is_portable(type))
		sift_reject_reply("it needs values of a type that cannot leave PostgreSQL");
}

SiftBody *
sift_open_body(List *types)
{
	SiftBody   *body = palloc(offsetof(SiftBody, columns) + list_length(types) * sizeof(Column));

	initStringInfo(&body->buffer);
	body->ncolumns = list_length(types);
	for (int i = 0; i < body->ncolumns; i++)
	{
		Oid			function;

		/* A stored value need not pass its domain's present constraints. */
		getTypeInputInfo(getBaseType(list_nth_oid(types, i)), &function, &body->columns[i].ioparam);
		fmgr_info(function, &body->columns[i].input);
	}
	return body;
}

/* Receives until the buffer holds a whole line.  Returns its length, or -1. */
static int
buffer_line(StringInfo buffer)
{
	bool		quoted = false;
	int			length = 0;

	for (;;)
	{
		const char *line = buffer->data + buffer->cursor;
		int			available = buffer->len - buffer->cursor;

		for (; length < available; length++)
		{
			if (line[length] == '"')
				quoted = !quoted;
			else if (line[length] == '\n' && !quoted)
				return length;
		}

		if (buffer->cursor > 0)
			memmove(buffer->data, line, available);
		buffer->len = available;
		buffer->cursor = 0;
		if (!sift_receive(buffer))
		{
			if (available > 0)
				sift_reject_reply("its body ends inside a line");
			return -1;
		}
	}
}

/*
 * Unquotes in place the field at *position, and moves that to its separator,
 * which is returned in *separator.  The line's quotes are known to pair up.
 */
static char *
take_field(char **position, char *separator)
{
	char	   *field = *position;
	char	   *from = field;
	char	   *to = field;
	bool		quoted = (*from == '"');

	if (quoted)
	{
		for (from++; *from != '"' || *++from == '"'; from++)
			*to++ = *from;
	}
	else
	{
		while (*from != ',' && *from != '\n' && *from != '"')
			from++;
		to = from;
	}
	*separator = *from;
	*position = from;
	*to = '\0';
	return quoted || to > field ? field : NULL;
}

static Datum
read_value(Column *column, char *field)
{
	char	   *slash = column->input.fn_oid == F_NUMERIC_IN ? strchr(field, '/') : NULL;

	if (slash == NULL)
		return InputFunctionCall(&column->input, field, column->ioparam, -1);
	*slash = '\0';
	return DirectFunctionCall2(numeric_div,
							   InputFunctionCall(&column->input, field, column->ioparam, -1),
							   InputFunctionCall(&column->input, slash + 1, column->ioparam, -1));
}

bool
sift_read_line(SiftBody *body, Datum *values, bool *nulls)
{
	int			length = buffer_line(&body->buffer);
	char	   *position = body->buffer.data + body->buffer.cursor;

	CHECK_FOR_INTERRUPTS();
	if (length < 0)
		return false;
	if (!pg_verify_mbstr(PG_UTF8, position, length, true))
		sift_reject_reply("its body is not UTF-8");
	body->buffer.cursor += length + 1;

	for (int i = 0; i < body->ncolumns; i++, position++)
	{
		Column	   *column = &body->columns[i];
		char		separator;
		char	   *field = take_field(&position, &separator);

		if (separator != (i == body->ncolumns - 1 ? '\n' : ','))
			sift_reject_reply("a line of its body does not have the expected fields");
		nulls[i] = (field == NULL);
		values[i] = nulls[i] ? (Datum) 0 : read_value(column, field);
	}
	return true;
}
