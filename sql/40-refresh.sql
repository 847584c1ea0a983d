
-- What a refresh reads and writes.  Rows come as chunks of the protocol's CSV: the address, then the columns that
-- describe_leaf lists, or those of them that are asked for.
CREATE OR REPLACE FUNCTION sift.describe_leaf(leaf regclass) RETURNS json
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'sift_describe_leaf';

CREATE OR REPLACE FUNCTION sift.read_pages(leaf regclass, first bigint, stop bigint,
  condition text DEFAULT '', columns integer[] DEFAULT '{}') RETURNS SETOF bytea
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'sift_read_pages';

CREATE OR REPLACE FUNCTION sift.read_added(leaf regclass, condition text DEFAULT '', columns integer[] DEFAULT '{}') RETURNS SETOF bytea
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'sift_read_added';

CREATE OR REPLACE FUNCTION sift.read_removed(leaf regclass, with_added boolean DEFAULT false) RETURNS bytea
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'sift_read_removed';

CREATE OR REPLACE FUNCTION sift.forget_logged(log regclass, leaf oid) RETURNS void
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'sift_forget_logged';

-- A partial mirror's condition, from SQL to the tree that the shim reasons with, and back.
CREATE OR REPLACE FUNCTION sift.predicate_tree(relation regclass, condition text) RETURNS text
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'sift_predicate_tree';

CREATE OR REPLACE FUNCTION sift.predicate_text(relation regclass, tree text) RETURNS text
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'sift_predicate_text';

CREATE OR REPLACE FUNCTION sift.predicate_reads(tree text, number integer) RETURNS boolean
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'sift_predicate_reads';

-- Has PostgreSQL end this session once it is in somebody's way; see fdw-shim/mirror/job_guard.c.
CREATE OR REPLACE FUNCTION sift.guard_job(relations oid[], analyzes boolean, stall_ms integer) RETURNS void
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'sift_guard_job';
