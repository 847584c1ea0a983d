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
	SIFT_NODE_PARAMETER,		/* an expression that PostgreSQL evaluates for each run */
	SIFT_NODE_EXPRESSION		/* any other */
} SiftNodeKind;

typedef struct SiftNode
{
	SiftNodeKind kind;
	Node	   *node;			/* points into the serialised query */
	int			level;			/* the id of the query that it is part of */
	int			last;			/* of a query: the highest id inside it */
	const char *unsupported;	/* of a query: why it cannot be cut */
	uint32		hash;			/* of an expression */
	struct SiftNode *collision; /* the next in its hash bucket */
	int			id;
} SiftNode;

typedef struct SiftTree
{
	List	   *nodes;			/* SiftNodes by id; the top query is 0 */
	uint32		digest;			/* differs if the numbering does */
	bool		reads_mirror;
} SiftTree;

extern SiftTree *sift_serialize(Query *query, StringInfo json, bool omits_compared);
extern SiftNode *sift_tree_node(SiftTree *tree, int id, SiftNodeKind kind, int within);

#endif							/* SIFT_TREE_H */
