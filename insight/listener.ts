// The read-only HTTP listener. It has no login, so it serves this machine only.
import { once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';

export interface Page {
  readonly type: string;
  readonly body: string;
}

/** By path. */
export type Routes = ReadonlyMap<string, () => Promise<Page>>;

export interface HttpListener {
  close(): void;
}

/** A web page whose own name has been pointed at loopback sends that name. */
const LOCAL_HOST = /^(127\.0\.0\.1|localhost)(:\d+)?$/i;

function plain(status: number, line: string): Page & { readonly status: number } {
  return { status, type: 'text/plain', body: `${line}\n` };
}

async function answer(
  routes: Routes,
  { method, url = '', headers }: IncomingMessage,
): Promise<Page & { readonly status: number }> {
  if (!LOCAL_HOST.test(headers.host ?? '')) return plain(403, 'Ask for 127.0.0.1 or localhost.');
  if (method !== 'GET' && method !== 'HEAD') return plain(405, 'Nothing here can be changed.');
  const route = routes.get(url.replace(/\?.*/, ''));
  return route ? { status: 200, ...(await route()) } : plain(404, `Try ${[...routes.keys()].join(' or ')}`);
}

/** Rejects with the error of `listen` if it cannot. */
export async function listenHttp(
  port: number,
  routes: Routes,
  onError: (error: unknown) => void,
): Promise<HttpListener> {
  const server = createServer(async (request, response) => {
    const { status, type, body } = await answer(routes, request).catch((error: unknown) => {
      onError(error);
      return plain(500, 'The log of sift serve says what failed.');
    });
    response.writeHead(status, { 'Content-Type': type, 'Cache-Control': 'no-store' }).end(body);
  });
  // It is never what keeps the process alive.
  await once(server.listen(port, '127.0.0.1').unref(), 'listening');
  return {
    close(): void {
      server.close();
      server.closeAllConnections();
    },
  };
}
