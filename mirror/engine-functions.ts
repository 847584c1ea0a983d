// Makes the kernels that are written in JavaScript callable from DuckDB's SQL.
import { type DuckDBConnection, DuckDBScalarFunction, type DuckDBScalarMainFunction, VARCHAR } from '@duckdb/node-api';
import { ENGINE_FUNCTIONS, type EngineFunction } from '../kernels/exact/functions.js';

function overChunks(compute: EngineFunction): DuckDBScalarMainFunction {
  return (_info, input, output) => {
    for (const [index, args] of input.getRows().entries()) {
      output.setItem(index, args.includes(null) ? null : compute(...args.map(String)));
    }
    output.flush();
  };
}

/** Registers the functions through one connection. Every connection of the same instance can then call them. */
export function registerFunctions(connection: DuckDBConnection): void {
  for (const [name, compute] of Object.entries(ENGINE_FUNCTIONS)) {
    const definition = { name, mainFunction: overChunks(compute), returnType: VARCHAR, varArgsType: VARCHAR };
    connection.registerScalarFunction(DuckDBScalarFunction.create(definition));
  }
}
