// The server's side of SCRAM-SHA-256 (RFC 5802): each side proves that it knows the password, and neither sends it.
import { createHmac, hash, pbkdf2Sync, randomBytes, timingSafeEqual, X509Certificate } from 'node:crypto';
import { createSecureContext, type SecureContext } from 'node:tls';
import { ProtocolError } from './messages.js';

const PLAIN = 'SCRAM-SHA-256';
const BOUND = 'SCRAM-SHA-256-PLUS';
const HEADERS: Readonly<Record<string, RegExp>> = { [PLAIN]: /^[ny],,/, [BOUND]: /^p=tls-server-end-point,,/ };

/**
 * Matches the random passwords that sift generates. They cannot be guessed, so hashing them many times would add no
 * safety and would slow each backend's first query.
 */
const GENERATED = /^[0-9a-f]{64}$/;
const ITERATIONS = 4096;

/** A TLS certificate and its key, in PEM. */
export interface Certificate {
  readonly cert: Buffer;
  readonly key: Buffer;
}

export interface Challenge {
  readonly text: string;
  /** Checks the client's proof. Returns the server's own proof if it is right, and otherwise undefined. */
  verify(response: string): string | undefined;
}

function sign(key: Buffer, text: string): Buffer {
  return createHmac('sha256', key).update(text).digest();
}

export class Credentials {
  /** Set if the server has a certificate. Every connection must then use TLS. */
  readonly tls: SecureContext | undefined;
  readonly mechanism: string;
  readonly #salt: Buffer = randomBytes(16);
  readonly #iterations: number;
  readonly #storedKey: Buffer;
  readonly #serverKey: Buffer;
  /** The accepted channel bindings: digests of the certificate, which tie a proof to this server's TLS connection. */
  readonly #bindings: readonly Buffer[];

  constructor(password: string, certificate?: Certificate) {
    this.tls = certificate && createSecureContext({ ...certificate, minVersion: 'TLSv1.2' });
    this.mechanism = certificate ? BOUND : PLAIN;
    this.#iterations = GENERATED.test(password) ? 1 : ITERATIONS;
    const salted = pbkdf2Sync(password, this.#salt, this.#iterations, 32, 'sha256');
    this.#storedKey = hash('sha256', sign(salted, 'Client Key'), 'buffer');
    this.#serverKey = sign(salted, 'Server Key');
    // The client hashes the certificate with the algorithm of its signature. Node does not say which that is, so each
    // likely one is accepted.
    const der = certificate && new X509Certificate(certificate.cert).raw;
    this.#bindings = der
      ? ['sha224', 'sha256', 'sha384', 'sha512'].map((name) => hash(name, der, 'buffer'))
      : [Buffer.alloc(0)];
  }

  /** Answers the body of a SASLInitialResponse. */
  challenge(body: Buffer): Challenge {
    const first = body.toString('latin1', this.mechanism.length + 5);
    const header =
      body.toString('latin1').startsWith(`${this.mechanism}\0`) && HEADERS[this.mechanism]?.exec(first)?.[0];
    const nonce = header && /^n=[^,]*,r=([!-+\--~]+)$/.exec(first.slice(header.length))?.[1];
    if (!header || !nonce) throw new ProtocolError(`authentication must use ${this.mechanism}`);
    const nonces = nonce + randomBytes(18).toString('base64');
    const text = `r=${nonces},s=${this.#salt.toString('base64')},i=${this.#iterations}`;
    const starts = this.#bindings.map(
      (binding) => `c=${Buffer.concat([Buffer.from(header), binding]).toString('base64')},r=${nonces}`,
    );
    const verify = (response: string): string | undefined => {
      const [start = '', proof = ''] = response.split(',p=');
      const transcript = [first.slice(header.length), text, start].join();
      const given = Buffer.from(proof, 'base64');
      const clientKey = sign(this.#storedKey, transcript).map((byte, index) => byte ^ (given[index] ?? 0));
      const known = starts.includes(start) && timingSafeEqual(hash('sha256', clientKey, 'buffer'), this.#storedKey);
      return known ? `v=${sign(this.#serverKey, transcript).toString('base64')}` : undefined;
    };
    return { text, verify };
  }
}
