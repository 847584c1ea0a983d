// Copies chunks of CSV from PostgreSQL to a file, without looking at a single row.
import { createWriteStream } from 'node:fs';
import { Transform, type TransformCallback } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { to as copyTo } from 'pg-copy-streams';
import { csvHeader } from '../mirror/csv.js';
import type { Session } from './session.js';

const FILE_HEADER_BYTES = 19;
/** A field count and a length. The trailer is shorter, and so is never completed. */
const ROW_HEADER_BYTES = 6;
const WRITE_BUFFER_BYTES = 1 << 20;

/** Turns binary COPY data of one bytea column into the values, end to end. */
export class Unframer extends Transform {
  longestValue = 0;
  #header: Buffer = Buffer.alloc(0);
  #headerBytes = FILE_HEADER_BYTES + ROW_HEADER_BYTES;
  #valueBytes = 0;

  override _transform(chunk: Buffer, _encoding: string, done: TransformCallback): void {
    for (let rest = chunk; rest.length > 0; ) {
      const piece = rest.subarray(0, this.#valueBytes || this.#headerBytes - this.#header.length);
      rest = rest.subarray(piece.length);
      if (this.#valueBytes > 0) {
        this.#valueBytes -= piece.length;
        this.push(piece);
      } else {
        this.#readHeader(piece);
      }
    }
    done();
  }

  #readHeader(piece: Buffer): void {
    this.#header = Buffer.concat([this.#header, piece]);
    if (this.#header.length < this.#headerBytes) return;
    this.#valueBytes = this.#header.readUInt32BE(this.#headerBytes - 4);
    this.longestValue = Math.max(this.longestValue, this.#valueBytes);
    this.#header = Buffer.alloc(0);
    this.#headerBytes = ROW_HEADER_BYTES;
  }
}

/** `call` returns chunks of whole lines: an address and `columns` values. Returns the longest chunk's length. */
export async function spoolRows(session: Session, call: string, columns: number, path: string): Promise<number> {
  const file = createWriteStream(path, { highWaterMark: WRITE_BUFFER_BYTES });
  const unframer = new Unframer();
  file.write(csvHeader(columns + 1));
  await pipeline(session.client.query(copyTo(`COPY (SELECT ${call}) TO STDOUT (FORMAT binary)`)), unframer, file);
  return unframer.longestValue;
}
