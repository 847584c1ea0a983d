// `sift page`: prints the address of the running server's web page.
import { ping } from '../../sync/database/ping.js';
import { Refusal } from '../../sync/refusal.js';
import { readConfig } from '../config.js';
import { withSuperuser } from '../connection.js';
import { readEndpoint, readPassword } from '../endpoint.js';
import { pageToken } from '../serve/page.js';

export async function page(): Promise<void> {
  await withSuperuser(readConfig(), async (client) => {
    await readEndpoint(client);
    const reply = await ping(client);
    if (reply.reply === 'declined') throw new Refusal(reply.reason.message, 'The page is served by `sift serve`.');
    if (!reply.page) throw new Refusal('the server has no page', 'Start `sift serve` without --no-page.');
    console.log(`http://127.0.0.1:${reply.page.port}/${pageToken(await readPassword(client), reply.page)}/`);
  });
}
