import dns from 'node:dns/promises';
import { BlockList, isIP } from 'node:net';

const LOOKUP_TIMEOUT_MS = 2500;

/** From IANA's registries of special-purpose addresses, with multicast and all IPv6 outside 2000::/3. */
const SPECIAL_USE = {
  ipv4: blockList(
    'ipv4',
    '0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 192.0.2.0/24 ' +
      '192.31.196.0/24 192.52.193.0/24 192.88.99.0/24 192.168.0.0/16 192.175.48.0/24 198.18.0.0/15 ' +
      '198.51.100.0/24 203.0.113.0/24 224.0.0.0/3',
  ),
  ipv6: blockList(
    'ipv6',
    '::/3 4000::/2 8000::/1 2001::/23 2001:db8::/32 2002::/16 2620:4f:8000::/48 3fff::/20',
  ),
};

function blockList(family: 'ipv4' | 'ipv6', subnets: string): BlockList {
  const list = new BlockList();
  for (const subnet of subnets.split(' ')) {
    const [address, prefix] = subnet.split('/');
    list.addSubnet(address!, Number(prefix), family);
  }
  return list;
}

function isSpecialUse(address: string): boolean {
  const family = isIP(address) === 4 ? 'ipv4' : 'ipv6';
  return SPECIAL_USE[family].check(address, family);
}

/**
 * Whether a URL that a client chose may be fetched, so that no connection is even opened to the app's own
 * network. A name may resolve otherwise for the fetch, or only then. For that, oidc-provider also checks the
 * address that it has connected to, before it sends the request.
 */
export async function mayFetch(url: string): Promise<boolean> {
  const host = new URL(url).hostname.replace(/^\[|\]$|\.$/g, '');
  if (isIP(host)) return !isSpecialUse(host);
  if (/(^|\.)localhost$/.test(host)) return false;
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, LOOKUP_TIMEOUT_MS, false);
    void dns
      .lookup(host, { all: true })
      .catch(() => [])
      .then((found) => {
        clearTimeout(timer);
        resolve(!found.some(({ address }) => isSpecialUse(address)));
      });
  });
}
