/*
 * tree_function.h
 *	  Statements that come as a function's argument.
 */
#ifndef SIFT_TREE_FUNCTION_H
#define SIFT_TREE_FUNCTION_H

#include "nodes/parsenodes.h"

extern Query *sift_analyze(char *sql);

#endif							/* SIFT_TREE_FUNCTION_H */
