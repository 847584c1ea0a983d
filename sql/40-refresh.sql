
-- What a refresh reads and writes.  Rows come as chunks of the protocol's CSV: the address, then the columns that
-- describe_leaf lists.
CREATE FUNCTION sift.describe_leaf(leaf regclass) RETURNS json
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'sift_describe_leaf';

CREATE FUNCTION sift.read_pages(leaf regclass, first bigint, stop bigint) RETURNS SETOF bytea
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'sift_read_pages';

CREATE FUNCTION sift.read_added(leaf regclass) RETURNS SETOF bytea
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'sift_read_added';

CREATE FUNCTION sift.read_removed(leaf regclass) RETURNS bytea
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'sift_read_removed';

CREATE FUNCTION sift.forget_logged(log regclass, leaf oid) RETURNS void
LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'sift_forget_logged';
