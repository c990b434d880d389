import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';

export const HOST = '127.0.0.1';

/** A primary and its standby behind one address, as a managed database is. */
export interface Database {
  readonly name: string;
  readonly url: string;
  start(folder: string, onFault: (fault: string) => void): Promise<void>;
  pause(ms: number): Promise<void>;
  crash(downMs: number): Promise<void>;
  /** With `inSilence`, the connections to the old primary stay open and carry nothing more. */
  failOver(inSilence: boolean): Promise<void>;
}

/** One address, whose new connections lead to the port that is the primary's at that moment. */
export class Address {
  readonly #links = new Map<Socket, Socket>();
  readonly #server = createServer((near) => this.#forward(near));
  readonly #primaryPort: () => number;

  constructor(primaryPort: () => number) {
    this.#primaryPort = primaryPort;
  }

  get port(): number {
    return (this.#server.address() as AddressInfo).port;
  }

  async listen(): Promise<void> {
    await once(this.#server.listen(0, HOST), 'listening');
  }

  /** The clients of the open connections hear nothing more, not even that the other side has closed. */
  silence(): void {
    for (const [near, far] of this.#links) {
      near.unpipe(far).resume();
      far.unpipe(near).resume();
    }
    this.#links.clear();
  }

  #forward(near: Socket): void {
    const far = connect({ host: HOST, port: this.#primaryPort(), noDelay: true });
    this.#links.set(near, far);
    near.setNoDelay().pipe(far).pipe(near);
    for (const socket of [near, far]) socket.on('error', () => {});
    far.on('close', () => this.#links.has(near) && near.destroy());
    near.on('close', () => {
      this.#links.delete(near);
      far.destroy();
    });
  }
}
