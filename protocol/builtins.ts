// PostgreSQL's built-in types, for values that sift creates itself and whose type therefore does not come from the
// shim.
import type { PgType } from './type.js';

export const BOOL: PgType = { oid: 16, name: 'bool' };
export const INT4: PgType = { oid: 23, name: 'int4' };
export const INT8: PgType = { oid: 20, name: 'int8' };
export const FLOAT8: PgType = { oid: 701, name: 'float8' };
export const NUMERIC: PgType = { oid: 1700, name: 'numeric' };
export const STRING: PgType = { oid: 25, name: 'text' };
export const DATE: PgType = { oid: 1082, name: 'date' };
export const INTERVAL: PgType = { oid: 1186, name: 'interval' };
export const TIMESTAMP: PgType = { oid: 1114, name: 'timestamp' };
export const OID: PgType = { oid: 26, name: 'oid' };
export const TID: PgType = { oid: 27, name: 'tid' };
