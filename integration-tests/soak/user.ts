import { setTimeout as delay } from 'node:timers/promises';
import { Client, StreamableHTTPClientTransport, type CallToolResult } from '@modelcontextprotocol/client';
import { TasksClientExtension } from '@modelcontextprotocol/client/ext/tasks';
import type { Ledger } from './ledger.js';
import { Random } from './random.js';

export type Era = 'modern' | 'legacy';

const PAUSE_MS = 400;
const POLL_MS = 1000;
/** Longer than any pause of a replica. */
const PATIENCE = { timeout: 25_000 };
/** Longer than any chain of faults can hold up a task. */
const TASK_PATIENCE_MS = 180_000;
const REQUESTS_PER_CONNECTION = 100;
const RECONNECTION = {
  initialReconnectionDelay: 500,
  maxReconnectionDelay: 2000,
  reconnectionDelayGrowFactor: 1.5,
  maxRetries: 100,
};

function textOf({ content }: Pick<CallToolResult, 'content'>): string {
  return content.map((block) => (block.type === 'text' ? block.text : '')).join('');
}

/** One caller with the official client. A request may fail in a fault, but what comes back must be right. */
export class User {
  readonly #name: string;
  readonly #era: Era;
  readonly #url: URL;
  readonly #ledger: Ledger;
  readonly #random: Random;
  /** The id of each user's newest task. */
  readonly #newestTasks: Map<string, string>;
  readonly #followed: Promise<void>[] = [];
  #client!: Client;
  #tasks!: TasksClientExtension;
  #calls = 0;
  #notices = 0;
  #isAfterFaults = false;

  constructor(
    name: string,
    era: Era,
    url: string,
    seed: string,
    ledger: Ledger,
    newestTasks: Map<string, string>,
  ) {
    this.#name = name;
    this.#era = era;
    this.#url = new URL(url);
    this.#ledger = ledger;
    this.#random = new Random(`${seed} ${name}`);
    this.#newestTasks = newestTasks;
  }

  /** Sends requests until `stop` aborts, and then waits for its tasks. */
  async run(stop: AbortSignal): Promise<void> {
    while (!stop.aborted) {
      if (!(await this.#attempt('connection', () => this.#connect()))) await delay(POLL_MS);
      else {
        for (let n = 0; n < REQUESTS_PER_CONNECTION && !stop.aborted; n++) {
          await this.#attempt(...this.#random.pick(this.#requests()));
          await delay(PAUSE_MS);
        }
      }
    }
    await Promise.all(this.#followed);
  }

  /** With no fault under way, the connection that has lived through the last ones must do everything. */
  async checkRecovery(): Promise<void> {
    this.#isAfterFaults = true;
    if (!this.#client) await this.#connect();
    const notices = this.#notices;
    for (const [kind, request] of this.#requests())
      this.#ledger.expect(
        `${this.#name}'s ${kind} after the faults`,
        await this.#attempt(kind, request),
        true,
      );
    await Promise.all([...this.#followed, delay(POLL_MS)]);
    this.#ledger.expect(`${this.#name} hears a notice after the faults`, this.#notices > notices, true);
  }

  #requests(): [kind: string, request: () => Promise<unknown>][] {
    const id = `${this.#name}-${++this.#calls}`;
    const both: [string, () => Promise<unknown>][] = [
      ['call', () => this.#echo(id)],
      ['call that replays', () => this.#order(id)],
      ['call that pauses', () => this.#pay(id)],
      ['notification sent', () => this.#client.callTool({ name: 'touch' }, PATIENCE)],
    ];
    if (this.#era === 'legacy') return both;
    return [
      ...both,
      ['task with steps accepted', () => this.#print(`${id}t`)],
      ['task that pauses accepted', () => this.#payLater(`${id}p`)],
      ["look at another's task", () => this.#pry()],
    ];
  }

  async #attempt(kind: string, request: () => Promise<unknown>): Promise<boolean> {
    try {
      await request();
      this.#ledger.count('Done', `${this.#era} ${kind}`);
      return true;
    } catch (error) {
      const { message } = error as Error;
      const reason = /"message":"(.*?)"/.exec(message)?.[1] ?? message.replaceAll(/\s+/g, ' ');
      this.#ledger.count('Requests that failed', `${this.#era} ${kind}: ${reason.slice(0, 150)}`);
      return false;
    }
  }

  async #connect(): Promise<void> {
    const uri = `note://${this.#name}`;
    const tasks = new TasksClientExtension();
    const isModern = this.#era === 'modern';
    const client = new Client(
      { name: 'soak', version: '1.0.0' },
      {
        capabilities: { elicitation: { form: {} } },
        versionNegotiation: { mode: isModern ? { pin: '2026-07-28' } : 'legacy' },
        extensions: isModern ? [tasks] : [],
      },
    );
    client.setRequestHandler('elicitation/create', ({ params }) => this.#answer(params.message));
    client.setNotificationHandler('notifications/resources/updated', ({ params }) => {
      this.#ledger.expect(`a notice to ${this.#name}`, params.uri, uri);
      this.#ledger.count('Done', `${this.#era} notification heard`);
      this.#notices++;
    });
    const transport = new StreamableHTTPClientTransport(this.#url, {
      requestInit: { headers: { 'x-user': this.#name } },
      reconnectionOptions: RECONNECTION,
      fetch: (url, init) => this.#fetch(url, init),
    });
    try {
      await client.connect(transport, PATIENCE);
      if (!isModern) await client.subscribeResource({ uri }, PATIENCE);
    } catch (error) {
      await client.close();
      throw error;
    }
    const older = this.#client as Client | undefined;
    [this.#client, this.#tasks] = [client, tasks];
    await older?.close();
    if (isModern) void this.#keepListening(client, uri);
  }

  async #keepListening(client: Client, uri: string): Promise<void> {
    while (this.#client === client) {
      await this.#attempt('listen stream', async () => {
        const subscription = await client.listen({ resourceSubscriptions: [uri] }, PATIENCE);
        await subscription.closed;
      });
      await delay(PAUSE_MS);
    }
  }

  /** Sends one in four later rounds twice, as a client does that has lost the reply. */
  async #fetch(url: string | URL, init: RequestInit | undefined): Promise<Response> {
    if (typeof init?.body === 'string' && init.body.includes('"requestState"') && this.#calls % 4 === 0) {
      await fetch(url, init).then((response) => response.text());
      this.#ledger.count('Done', 'modern round sent twice');
    }
    return fetch(url, init);
  }

  #answer(message: string): { action: 'accept'; content: { echo: string } } {
    this.#ledger.expect(`a question to ${this.#name}`, message.split('-')[0], `${this.#name} ${this.#name}`);
    return { action: 'accept', content: { echo: `yes to ${message}` } };
  }

  #check(id: string, result: CallToolResult, expected: string): void {
    if (result.isError) throw new Error(textOf(result));
    this.#ledger.expect(`the result of ${id}`, textOf(result), expected);
  }

  async #echo(id: string): Promise<void> {
    const result = await this.#client.callTool(
      { name: 'echo', arguments: { id, ms: this.#random.between(0, 100) } },
      { ...PATIENCE, onprogress: ({ message }) => this.#ledger.expect(`the progress of ${id}`, message, id) },
    );
    this.#check(id, result, `${this.#name} ${id}`);
  }

  async #order(id: string): Promise<void> {
    const args = { id, ms: this.#random.between(0, 200) };
    const result = await this.#client.callTool({ name: 'order', arguments: args }, PATIENCE);
    const yes = `yes to ${this.#name} ${id}`;
    this.#check(id, result, `${yes} pay, ${id} 1, ${yes} ship, ${id} 2`);
  }

  async #pay(id: string): Promise<void> {
    const args = { id, ms: this.#random.between(0, 200) };
    const result = await this.#client.callTool({ name: 'pay', arguments: args }, PATIENCE);
    this.#check(id, result, `yes to ${this.#name} ${id} charge`);
  }

  async #print(id: string): Promise<void> {
    const args = { id, ms: this.#random.between(100, 4000), asks: this.#random.pick([true, false]) };
    const taskId = await this.#startTask('print', args);
    const answer = args.asks ? `yes to ${this.#name} ${id} cover, ` : '';
    this.#followed.push(
      this.#follow(id, taskId, `${this.#name}, ${id} 1, ${answer}${id} 2, ${id} 3`, 'with steps'),
    );
  }

  async #payLater(id: string): Promise<void> {
    const taskId = await this.#startTask('pay_later', { id, ms: this.#random.between(100, 3000) });
    this.#followed.push(this.#follow(id, taskId, `yes to ${this.#name} ${id} charge`, 'that pauses'));
  }

  async #startTask(name: string, args: Record<string, unknown>): Promise<string> {
    const outcome = await this.#tasks.callTool({ name, arguments: args }, PATIENCE);
    if (outcome.kind !== 'task') throw new Error(textOf(outcome.result));
    this.#newestTasks.set(this.#name, outcome.task.taskId);
    return outcome.task.taskId;
  }

  /** A task must complete. During the faults it may be interrupted instead, if it has begun no step. */
  async #follow(id: string, taskId: string, expected: string, kind: string): Promise<void> {
    const mayBeInterrupted = !this.#isAfterFaults;
    let seen = 'nothing';
    for (const deadline = Date.now() + TASK_PATIENCE_MS; Date.now() < deadline; await delay(POLL_MS)) {
      try {
        const task = await this.#tasks.get(taskId, PATIENCE);
        seen = JSON.stringify(task);
        if (task.status === 'completed') {
          this.#ledger.expect(`the result of task ${id}`, textOf(task.result as CallToolResult), expected);
          return this.#ledger.count('Done', `modern task ${kind} completed`);
        }
        if (mayBeInterrupted && task.status === 'failed' && task.error.message.includes('was interrupted')) {
          this.#ledger.interrupted.add(id);
          return this.#ledger.count('Done', `modern task ${kind} interrupted`);
        }
        if (task.status === 'failed' || task.status === 'cancelled') break;
        if (task.status !== 'input_required') continue;
        for (const [key, { params }] of Object.entries(task.inputRequests))
          await this.#tasks.update(
            taskId,
            { [key]: this.#answer((params as { message: string }).message) },
            PATIENCE,
          );
      } catch (error) {
        seen = (error as Error).message;
        if (seen.includes('Task not found')) break;
      }
    }
    this.#ledger.violations.push(
      `The task ${id} (${taskId}) was accepted and did not complete. Last seen: ${seen}`,
    );
  }

  async #pry(): Promise<void> {
    for (const [owner, taskId] of this.#newestTasks) {
      if (owner === this.#name) continue;
      try {
        await this.#tasks.get(taskId, PATIENCE);
        this.#ledger.violations.push(`${this.#name} could read a task of ${owner}.`);
      } catch (error) {
        if (!(error as Error).message.includes('Task not found')) throw error;
      }
    }
  }
}
