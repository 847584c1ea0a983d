// Decides where the server listens, and whether PostgreSQL talks to it in clear on loopback, or over TLS.
import { readFileSync } from 'node:fs';
import { type Certificate, Credentials } from '../../server/wire/scram.js';
import { Refusal } from '../../sync/refusal.js';
import type { NetworkConfig } from '../config.js';
import { type Endpoint, isLoopback } from '../endpoint.js';
import { messageOf } from '../errors.js';

const SET_CERTIFICATE = 'Set SIFT_TLS_CERT and SIFT_TLS_KEY to files in PEM; docs/limits.md shows how to make them.';

export interface ListenConfig {
  readonly host: string;
  readonly port: number;
  readonly password: string;
  readonly certificate?: Certificate;
}

function readCertificate(password: string, { certFile, keyFile }: NetworkConfig): Certificate {
  try {
    if (!certFile || !keyFile) throw new Error('one of the two is not set');
    const certificate: Certificate = { cert: readFileSync(certFile), key: readFileSync(keyFile) };
    // This throws if the files are not in PEM, or do not belong together.
    new Credentials(password, certificate);
    return certificate;
  } catch (error) {
    throw new Refusal(`could not use the certificate and its key: ${messageOf(error)}`, SET_CERTIFICATE);
  }
}

/** Refuses any arrangement in which rows would cross a network in clear, or in which the shim could not connect. */
export function listenerFor(
  { host: recorded, port, tls }: Endpoint,
  password: string,
  network: NetworkConfig,
): ListenConfig {
  const host = network.listen ?? recorded;
  const exposed = [host, recorded, network.host].find((each) => each !== undefined && !isLoopback(each));
  if (!network.certFile && !network.keyFile) {
    if (exposed) throw new Refusal(`${exposed} is not loopback, so the server needs TLS`, SET_CERTIFICATE);
    if (tls) throw new Refusal('the database expects a server with TLS', SET_CERTIFICATE);
    return { host, port, password };
  }
  if (!tls) {
    throw new Refusal('the database expects a server without TLS', 'Run `sift init` with the same variables first.');
  }
  return { host, port, password, certificate: readCertificate(password, network) };
}
