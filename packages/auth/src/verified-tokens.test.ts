import { expect, test } from 'vitest';
import { VerifiedTokens } from './verified-tokens.js';

const RESOURCE = 'https://shop.example/mcp';
const CALLER = { subject: 'ada', scopes: [], claims: {}, expiresAt: Infinity };

test.each([
  ['10,000 tokens', 10_000, 8],
  ['16 Mi characters', 2048, 8192],
])('%s are remembered, and a further character drops the token unused longest', (_name, count, length) => {
  const verified = new VerifiedTokens();
  const tokens = Array.from({ length: count }, (_, index) => String(index).padEnd(length, 'x'));
  const forgotten = () => tokens.flatMap((token, index) => (verified.get(token, RESOURCE) ? [] : index));
  for (const token of tokens) verified.add(token, RESOURCE, CALLER);
  expect(forgotten()).toEqual([]);
  verified.get(tokens[0]!, RESOURCE);
  verified.add('x', RESOURCE, CALLER);
  expect(forgotten()).toEqual([1]);
});
