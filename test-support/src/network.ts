import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { Transform } from 'node:stream';
import { setTimeout as delay } from 'node:timers/promises';
import { onTestFinished } from 'vitest';

/** Passes on at most this many bytes a second. */
function throttle(bytesPerSecond) {
  let freeAt = 0;
  return new Transform({
    transform(chunk, _encoding, done) {
      freeAt = Math.max(freeAt, performance.now()) + (chunk.length * 1000) / bytesPerSecond;
      setTimeout(done, freeAt - performance.now(), null, chunk);
    },
  });
}

/** The network between one replica and its database, which a test can slow down, cut, silence or lead elsewhere. */
export async function startNetwork(database, { bytesPerSecond } = {}) {
  const pairs = new Set();
  let isCut = false;
  let isSwallowing = false;
  const server = createServer((near) => {
    if (isCut) return void near.destroy();
    const pair = { near, far: connect(database.port, '127.0.0.1') };
    pairs.add(pair);
    near.on('data', (chunk) => {
      pair.isSubscriber ||= /\bsubscribe\b|LISTEN /i.test(chunk);
    });
    if (bytesPerSecond)
      near.pipe(throttle(bytesPerSecond)).pipe(pair.far).pipe(throttle(bytesPerSecond)).pipe(near);
    else near.pipe(pair.far).pipe(near);
    if (isSwallowing) swallow(pair);
    for (const socket of [near, pair.far]) socket.on('error', () => {}).on('close', () => drop(pair));
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');

  function drop(pair) {
    pairs.delete(pair);
    pair.near.destroy();
    pair.far.destroy();
  }

  function swallow({ near, far }) {
    near.unpipe().pause();
    far.unpipe().pause();
  }

  const subscriber = () => [...pairs].find((pair) => pair.isSubscriber);
  const network = {
    url: database.url.replace(/:\d+/, `:${server.address().port}`),
    cut() {
      isCut = true;
      pairs.forEach(drop);
    },
    /** Open connections and new ones carry nothing in either direction, and are not closed. */
    swallow() {
      isSwallowing = true;
      pairs.forEach(swallow);
    },
    mend: () => void (isCut = isSwallowing = false),
    /** New connections go to this database, as when a DNS name or a virtual address moves. */
    leadTo: (other) => void (database = other),
    /** The open connections stay open and carry nothing more, as when a firewall forgets them. */
    silence() {
      for (const { near, far } of pairs) far.unpipe(near);
    },
    /** Holds back the bus messages, and gives the function that lets them through. */
    lag() {
      const { near, far } = subscriber();
      far.unpipe(near);
      return () => void far.pipe(near);
    },
    lagFor: (ms) => void delay(ms).then(network.lag()),
    /** Holds them back until the replica itself asks whether it has them all. */
    lagUntilPing: () => void subscriber().near.once('data', network.lag()),
  };
  onTestFinished(() => {
    network.cut();
    server.close();
  });
  return network;
}
