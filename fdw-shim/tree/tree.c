/*
 * tree.c
 *	  Numbering the nodes of a query while it is serialised.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"

#include "attempt.h"
#include "canonical.h"
#include "tree_writer.h"

/* These bound the work of the shim and the server alike. */
#define MAX_NODES 20000
#define MAX_DEPTH 300

SiftTree *
sift_serialize(Query *query, StringInfo json)
{
	SiftWriter	writer = {.json = json,.tree = palloc0(sizeof(SiftTree))};
	int			nestlevel = sift_begin_canonical();

	sift_write_query(&writer, query);
	sift_end_canonical(nestlevel);
	return writer.tree;
}

SiftNode *
sift_tree_node(SiftTree *tree, int id, SiftNodeKind kind, int within)
{
	SiftNode   *node;

	if (id < within || id > ((SiftNode *) list_nth(tree->nodes, within))->last)
		sift_reject_reply("it names a node outside the fragment");
	node = list_nth(tree->nodes, id);
	if (node->kind != kind && !(node->kind == SIFT_NODE_PARAMETER && kind == SIFT_NODE_EXPRESSION))
		sift_reject_reply("it names a node of the wrong kind");
	return node;
}

static int
current_level(SiftWriter *w)
{
	return w->levels == NIL ? -1 : ((SiftNode *) linitial(w->levels))->id;
}

SiftNode *
sift_number_node(SiftWriter *w, SiftNodeKind kind, Node *node)
{
	SiftNode   *numbered = palloc0(sizeof(SiftNode));

	numbered->id = list_length(w->tree->nodes);
	numbered->kind = kind;
	numbered->node = node;
	numbered->level = current_level(w);
	w->tree->nodes = lappend(w->tree->nodes, numbered);
	w->tree->digest = hash_combine(w->tree->digest, hash_combine(w->hash, nodeTag(node) * 8 + kind));
	return numbered;
}

/* Equal expressions of one level get the same node.  w->hash covers the operands. */
SiftNode *
sift_number_expr(SiftWriter *w, SiftNodeKind kind, Node *expr)
{
	int			level = current_level(w);
	uint32		hash = murmurhash32(hash_combine(w->hash, hash_combine(nodeTag(expr), level)));
	SiftNode  **bucket = &w->buckets[hash % SIFT_WRITER_BUCKETS];
	SiftNode   *node;

	for (node = *bucket; node != NULL; node = node->collision)
		if (node->hash == hash && node->level == level && equal(node->node, expr))
			return node;

	node = sift_number_node(w, kind, expr);
	node->hash = hash;
	node->collision = *bucket;
	*bucket = node;
	return node;
}

void
sift_descend(SiftWriter *w)
{
	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (++w->depth > MAX_DEPTH)
		sift_decline(SIFT_REASON_TOO_COMPLEX, "the query is nested too deeply");
	if (++w->written > MAX_NODES)
		sift_decline(SIFT_REASON_TOO_COMPLEX, "the query has too many expressions");
}

void
sift_ascend(SiftWriter *w)
{
	w->depth--;
}

void
sift_mark_unsupported(SiftWriter *w, int levels_up, const char *what)
{
	SiftNode   *level = list_nth(w->levels, levels_up);

	if (level->unsupported == NULL)
		level->unsupported = what;
}
