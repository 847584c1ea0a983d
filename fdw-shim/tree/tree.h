/*
 * tree.h
 *	  A query as the JSON of protocol/tree.ts, and the nodes behind its ids.
 */
#ifndef SIFT_TREE_H
#define SIFT_TREE_H

#include "lib/stringinfo.h"
#include "nodes/parsenodes.h"

typedef enum SiftNodeKind
{
	SIFT_NODE_QUERY,
	SIFT_NODE_TABLE,			/* a RangeTblEntry */
	SIFT_NODE_FUNCTION,			/* a RangeTblEntry */
	SIFT_NODE_PARAMETER,
	SIFT_NODE_EXPRESSION		/* any other */
} SiftNodeKind;

typedef struct SiftNode
{
	SiftNodeKind kind;
	Node	   *node;			/* points into the serialised query */
	int			level;			/* the id of the query that it is part of */
	int			last;			/* of a query: the highest id inside it */
	const char *unsupported;	/* of a query: why it cannot be cut */
	uint32		hash;
	struct SiftNode *collision;
	int			id;
} SiftNode;

typedef struct SiftTree
{
	List	   *nodes;			/* SiftNodes by id; the top query is 0 */
	uint32		digest;			/* differs if the numbering does */
	bool		reads_mirror;
} SiftTree;

/* Appends a normalised query to json. */
extern SiftTree *sift_serialize(Query *query, StringInfo json);

/*
 * The node that the server named.  Ends the attempt unless it is of that kind
 * and inside the query "within".  A parameter also counts as an expression.
 */
extern SiftNode *sift_tree_node(SiftTree *tree, int id, SiftNodeKind kind, int within);

#endif							/* SIFT_TREE_H */
