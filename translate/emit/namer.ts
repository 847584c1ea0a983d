// Names the columns and tables of one fragment's SQL. Each name is unique in the statement, so SQL never has to qualify
// a column, a correlated subquery can simply mention one, and the columns of an expression tell where it can be computed.
import { columnRef, duck, type Sql } from '../../kernels/sql.js';

export class Namer {
  private last = 0;
  private readonly inlinedSizes: Map<string, number> = new Map();

  /** `content` says what the column holds. A subclass may use it to give equal contents the same name. */
  column(_content?: string): Sql {
    return columnRef(`v${++this.last}`);
  }

  table(): Sql {
    return duck`r${++this.last}`;
  }

  /** The size that `sql` would have if DuckDB replaced each column in it by its definition, and so on down. */
  inlinedSize(sql: Sql): number {
    return sql.columns.reduce((sum, name) => sum + (this.inlinedSizes.get(name) ?? 0), sql.size);
  }

  /** Notes the `inlinedSize` of a column's definition. A column that DuckDB cannot inline needs none. */
  setInlinedSize(column: Sql, size: number): void {
    this.inlinedSizes.set(column.text, size);
  }
}
