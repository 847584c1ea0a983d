// The types of the columns that the translator makes up itself.
import type { PgType } from '../protocol/type.js';

export const BOOL: PgType = { oid: 16, name: 'bool' };
export const INT8: PgType = { oid: 20, name: 'int8' };
export const STRING: PgType = { oid: 25, name: 'text' };
export const FLOAT8: PgType = { oid: 701, name: 'float8' };
