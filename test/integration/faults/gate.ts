// Stands between a refresh and PostgreSQL, and holds back one statement. That stops the refresh at a known step.
import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';

export class Gate {
  #wanted: { readonly statement: RegExp; readonly reached: () => void } | undefined;
  readonly #sockets = new Set<Socket>();
  readonly #server = createServer({ noDelay: true }, (socket) => this.#relay(socket));

  private constructor(private readonly target: URL) {}

  static async open(url: string) {
    const gate = new Gate(new URL(url));
    await once(gate.#server.listen(0, '127.0.0.1'), 'listening');
    return gate;
  }

  get url() {
    const url = new URL(this.target);
    url.port = String((this.#server.address() as AddressInfo).port);
    return url.href;
  }

  /** Resolves when the next such statement is sent. PostgreSQL never gets it. */
  hold(statement: RegExp) {
    return new Promise<void>((reached) => {
      this.#wanted = { statement, reached };
    });
  }

  close() {
    for (const socket of this.#sockets) socket.destroy();
    this.#server.close();
  }

  #relay(near: Socket) {
    const far = connect({ host: this.target.hostname, port: Number(this.target.port), noDelay: true });
    for (const socket of [near, far]) {
      this.#sockets.add(socket);
      socket.on('error', () => {});
      socket.on('close', () => [near, far].map((each) => each.destroy()));
    }
    let held = false;
    far.pipe(near);
    near.on('data', (bytes) => {
      if (!held && this.#wanted?.statement.test(bytes.toString('latin1'))) {
        held = true;
        this.#wanted.reached();
        this.#wanted = undefined;
      }
      // A client that gives up says goodbye, and waits for the other side to close.
      if (!held) far.write(bytes);
      else if (bytes.equals(Buffer.from('X\0\0\0\x04'))) near.destroy();
    });
  }
}
