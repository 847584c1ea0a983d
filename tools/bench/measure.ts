// Timing and statistics that the benchmarks share.
export function median(values: readonly number[]): number {
  return values.toSorted((a, b) => a - b)[values.length >> 1] ?? Number.NaN;
}

export function geometricMean(ratios: readonly number[]): number {
  return Math.exp(ratios.reduce((sum, ratio) => sum + Math.log(ratio), 0) / ratios.length);
}

export async function milliseconds(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/** Runs the contenders in turns, so that a drift in the machine's speed meets all alike. Returns each one's median. */
export async function interleave<Name extends string>(
  rounds: number,
  contenders: Readonly<Record<Name, () => Promise<number>>>,
): Promise<Record<Name, number>> {
  const runs = (Object.keys(contenders) as Name[]).map((name) => ({ name, times: [] as number[] }));
  for (let round = 0; round < rounds; round++) {
    for (const { name, times } of runs) times.push(await contenders[name]());
  }
  return Object.fromEntries(runs.map(({ name, times }) => [name, median(times)])) as Record<Name, number>;
}

export function rounded(value: number): number {
  return Number(value.toPrecision(3));
}

/** Prints a ratio beside the most that it is meant to be. */
export function reportRatio(label: string, ratio: number, atMost: number): void {
  console.log(`${label}: ${rounded(ratio)} (target: at most ${atMost}${ratio <= atMost ? '' : ', MISSED'})`);
}
