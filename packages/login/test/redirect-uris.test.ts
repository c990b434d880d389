import fc from 'fast-check';
import { expect, test } from 'vitest';
import { destinationOf, isRedirectUri, isRegistered } from '../src/clients/redirect-uris.js';

const SEEDED = { seed: 8252, numRuns: 3000 };

const uri = fc
  .tuple(
    fc.constantFrom('http://', 'https://', 'app://'),
    fc.constantFrom('localhost', '127.0.0.1', '[::1]', 'reader.example'),
    fc.constantFrom('', ':1', ':2', ':99999'),
    fc.constantFrom('', '', '', '@evil.example', '.evil.example', '\\@evil.example'),
    fc.constantFrom('', '/done', '/done:1', '?a=1', '/done#part'),
  )
  .map((parts) => parts.join(''));

test('a redirect URI differs from the registered one in at most the port of a loopback address', () => {
  const withoutPort = (text) => Object.assign(new URL(text), { port: '' }).href;
  const withOtherPort = (text) =>
    fc.constantFrom('', ':2', ':3@evil.example').map((port) => text.replace(/:1/, port));
  const pairs = uri
    .filter(isRedirectUri)
    .chain((registered) => fc.tuple(fc.constant(registered), fc.oneof(uri, withOtherPort(registered))));
  fc.assert(
    fc.property(pairs, ([registered, given]) => {
      expect(isRegistered(registered, [registered])).toBe(true);
      if (given === registered || !isRegistered(given, [registered])) return;
      expect([withoutPort(given), new URL(given).protocol, destinationOf(given).isLocal]).toEqual([
        withoutPort(registered),
        'http:',
        true,
      ]);
    }),
    SEEDED,
  );
});
