import { once } from 'node:events';
import { createServer } from 'node:http';
import { exportJWK, generateKeyPair, SignJWT } from 'jose';
import { whenFinished } from './cleanup.js';

export const RESOURCE = 'https://shop.example/mcp';
export const secondsFromNow = (seconds) => Math.floor(Date.now() / 1000) + seconds;

export async function makeKey(kid, alg = 'ES256') {
  const { privateKey, publicKey } = await generateKeyPair(alg);
  return { kid, alg, privateKey, jwk: { ...(await exportJWK(publicKey)), kid } };
}

/** A key server on loopback. A test changes its `keys`, or sets `answer` to make it misbehave. */
export async function startIssuer() {
  const issuer = { keys: [await makeKey('first')], fetches: 0, answer: undefined };
  const server = createServer((request, response) => {
    issuer.fetches++;
    if (issuer.answer) issuer.answer(response);
    else response.end(JSON.stringify({ keys: issuer.keys.map((key) => key.jwk) }));
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');

  const url = `http://127.0.0.1:${server.address().port}`;
  issuer.options = { issuer: url, jwksUrl: `${url}/jwks` };
  issuer.stop = () => new Promise((resolve) => server.close(resolve).closeAllConnections());
  issuer.sign = (claims, { alg, kid, typ, privateKey } = issuer.keys[0]) =>
    new SignJWT({ iss: url, aud: RESOURCE, sub: 'ada', exp: secondsFromNow(3600), ...claims })
      .setProtectedHeader({ alg, kid, typ })
      .sign(privateKey);
  whenFinished(issuer.stop);
  return issuer;
}
