// Ranges of addresses, which tell where a part has lost rows.

/** Its lowest and highest address. */
export type AddressRange = readonly [number, number];

/** Addresses on one page. Offset 0 stands for the whole page. */
export const PAGE = 65536;

export function pageOf(address: number): number {
  return address - (address % PAGE);
}

/** What an address in the change log stands for. */
export function rangeAt(address: number): AddressRange {
  return [address, address % PAGE === 0 ? address + PAGE - 1 : address];
}

/** The widest `most` stretches of `whole` that no range touches and that span at least `least`, in address order. */
export function gapsIn(
  whole: AddressRange,
  ranges: readonly AddressRange[],
  most: number,
  least = PAGE,
): AddressRange[] {
  const gaps: AddressRange[] = [];
  let next = whole[0];
  for (const [first, last] of [...ranges.toSorted((a, b) => a[0] - b[0]), [whole[1] + 1, whole[1] + 1] as const]) {
    if (first - next >= least) gaps.push([next, first - 1]);
    next = Math.max(next, last + 1);
  }
  return gaps
    .sort((a, b) => b[1] - b[0] - (a[1] - a[0]))
    .slice(0, most)
    .sort((a, b) => a[0] - b[0]);
}

/** What the gaps leave of `whole`. */
export function around(whole: AddressRange, gaps: readonly AddressRange[]): AddressRange[] {
  return gapsIn(whole, gaps, Infinity, 1);
}
