// Asks the server about itself. The call goes through the database, as a query's would.
import type pg from 'pg';
import { z } from 'zod';
import { pong } from '../../protocol/calls.js';
import { storedReason } from '../../protocol/reasons.js';

const pingReply = z.discriminatedUnion('reply', [
  pong,
  z.object({ reply: z.literal('declined'), reason: storedReason }),
]);

export async function ping(client: pg.ClientBase): Promise<z.infer<typeof pingReply>> {
  return pingReply.parse((await client.query('SELECT sift.ping() AS reply')).rows[0]?.reply);
}
