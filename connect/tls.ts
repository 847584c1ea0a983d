// What libpq's sslmode and certificate files mean, as options for Node's TLS.
import { X509Certificate } from 'node:crypto';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { isIP } from 'node:net';
import { homedir } from 'node:os';
import { join } from 'node:path';
import type { ConnectionOptions, PeerCertificate } from 'node:tls';
import { ParameterError } from './conninfo.js';
import type { ConnectionParameters, Host } from './parameters.js';

function defaultFile(name: string): string {
  return join(homedir(), '.postgresql', name);
}

function readIfPresent(path: string): Buffer | undefined {
  return existsSync(path) ? readFileSync(path) : undefined;
}

/** Unlike Node, libpq accepts an IP address as the common name, if the certificate lists no address. */
function isIssuedTo(name: string, { raw }: PeerCertificate): boolean {
  const certificate = new X509Certificate(raw);
  if (!isIP(name)) return certificate.checkHost(name, { partialWildcards: false }) !== undefined;
  const subject = certificate.subjectAltName?.includes('IP Address:') ? 'never' : 'always';
  return (certificate.checkIP(name) ?? certificate.checkHost(name, { subject })) !== undefined;
}

function revocationLists({ sslcrl, sslcrldir }: ConnectionParameters): Buffer[] {
  const inFolder = sslcrldir && existsSync(sslcrldir) ? readdirSync(sslcrldir) : [];
  // OpenSSL finds the lists in a folder by such names, which `openssl rehash` makes.
  const hashed = inFolder.filter((name) => /\.r\d+$/.test(name)).map((name) => join(sslcrldir ?? '', name));
  const single = sslcrl ?? (sslcrldir ? [] : defaultFile('root.crl'));
  return hashed.concat(single).flatMap((path) => readIfPresent(path) ?? []);
}

/** In every mode the server's certificate is checked if there is a root certificate, and only then. */
function trustOf(parameters: ConnectionParameters): ConnectionOptions {
  const { sslmode, sslrootcert = defaultFile('root.crt') } = parameters;
  if (sslrootcert === 'system') return { rejectUnauthorized: true };
  const ca = readIfPresent(sslrootcert);
  if (ca) return { rejectUnauthorized: true, ca, crl: revocationLists(parameters) };
  if (!sslmode.startsWith('verify-')) return { rejectUnauthorized: false };
  throw new ParameterError(`sslmode=${sslmode} needs a root certificate, and ${sslrootcert} does not exist`);
}

export function tlsOptions(parameters: ConnectionParameters, { name }: Host): ConnectionOptions {
  const { sslmode, sslcert = defaultFile('postgresql.crt'), sslkey = defaultFile('postgresql.key') } = parameters;
  const cert = readIfPresent(sslcert);
  return {
    ...trustOf(parameters),
    ...(cert && { cert, key: readFileSync(sslkey), passphrase: parameters.sslpassword }),
    ...(!isIP(name) && { servername: name }),
    minVersion: parameters.ssl_min_protocol_version ?? 'TLSv1.2',
    maxVersion: parameters.ssl_max_protocol_version ?? 'TLSv1.3',
    checkServerIdentity: (_, certificate) =>
      sslmode !== 'verify-full' || isIssuedTo(name, certificate)
        ? undefined
        : new Error(`the server's certificate was not issued to "${name}"`),
  };
}
