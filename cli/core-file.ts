// Limits what the kernel writes to a core file if one of sift's processes crashes.
import { writeFileSync } from 'node:fs';

/**
 * Keeps memory out of the core files of this process and its children. It holds rows and passwords, and writing it
 * would keep a crashed server's port for as long as that takes.
 */
export function keepMemoryOutOfCoreFiles(): void {
  try {
    writeFileSync('/proc/self/coredump_filter', '0');
  } catch {
    // Only Linux has this file.
  }
}
