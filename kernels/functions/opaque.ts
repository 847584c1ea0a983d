// Kernels for the types that DuckDB can compare but not compute with, such as uuid, bytea and enums.
import { comparisons, type Family, nativeKernel } from '../kernel.js';
import { cast } from '../sql.js';
import { native } from '../value.js';

export const opaque: Family = {
  scalars: {
    'uuid::text': nativeKernel((a) => cast(a, 'VARCHAR')),
    'anyenum::text': (site, label) => native(site.type, label.sql),
  },
  comparisons: {
    ...comparisons('uuid_*(uuid,uuid)'),
    ...comparisons('bytea*(bytea,bytea)'),
    ...comparisons('bit*(bit,bit)'),
    ...comparisons('varbit*(varbit,varbit)'),
    ...comparisons('macaddr_*(macaddr,macaddr)'),
    ...comparisons('macaddr8_*(macaddr8,macaddr8)'),
    ...comparisons('tid*(tid,tid)'),
    'oideq(oid,oid)': { operator: '=' },
    'oidne(oid,oid)': { operator: '<>' },
    'enum_eq(anyenum,anyenum)': { operator: '=' },
    'enum_ne(anyenum,anyenum)': { operator: '<>' },
    'network_eq(inet,inet)': { operator: '=' },
    'network_ne(inet,inet)': { operator: '<>' },
  },
};
