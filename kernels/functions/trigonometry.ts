// Kernels for angles. Both engines call the C library, so these only add PostgreSQL's checks of the arguments.
import { entriesFor, type Family, nativeKernel, type ScalarKernel, sharingKernel } from '../kernel.js';
import { doubleLiteral, duck, raiseIf } from '../sql.js';
import { native } from '../value.js';
import { divideFloats, multiplyFloats } from './float.js';

const RADIANS_PER_DEGREE: number = Math.PI / 180;

function byDegree(kernel: ScalarKernel): ScalarKernel {
  return (site, angle) => kernel(site, angle, native(site.type, doubleLiteral(RADIANS_PER_DEGREE)));
}

export const trigonometry: Family = {
  scalars: {
    ...entriesFor(['sin', 'cos', 'tan'] as const, (name) => ({
      [`${name}(float8)`]: sharingKernel((a) => raiseIf(duck`isinf(${a})`, duck`${name}(${a})`)),
    })),
    ...entriesFor(['asin', 'acos'] as const, (name) => ({
      [`${name}(float8)`]: sharingKernel((a) => raiseIf(duck`abs(${a}) > 1 AND NOT isnan(${a})`, duck`${name}(${a})`)),
    })),
    'atan(float8)': nativeKernel((a) => duck`atan(${a})`),
    'atan2(float8,float8)': nativeKernel((y, x) => duck`atan2(${y}, ${x})`),
    'radians(float8)': byDegree(multiplyFloats),
    'degrees(float8)': byDegree(divideFloats),
  },
};
