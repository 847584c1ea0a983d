// Marks the aggregates whose results a fragment only returns. Their kernels may leave the last step to the shim, as avg
// leaves its division.
import type { Column, Plan } from './plan.js';
import { type Pruned, prune } from './prune.js';
import { mapInputs } from './traverse.js';

export function markFinalOutputs(program: Pruned): Pruned {
  const isReturned = ({ id }: Column): boolean => program.columns.some((column) => column.id === id);
  const marked = (plan: Plan): Plan => {
    if (plan.kind !== 'aggregate') return 'input' in plan ? mapInputs(plan, marked) : plan;
    const candidates = new Set(plan.measures.map(({ column }) => column.id));
    const { read } = prune({ ...program, columns: program.columns.filter(({ id }) => !candidates.has(id)) });
    const measures = plan.measures.map((each) => ({
      ...each,
      isFinalOutput: isReturned(each.column) && !read.has(each.column.id),
    }));
    return { ...plan, measures };
  };
  return { ...program, plan: marked(program.plan) };
}
