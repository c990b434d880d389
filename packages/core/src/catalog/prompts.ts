import type { Call } from '../context/call.js';
import { Cacheable } from '../context/method-result.js';
import type { Round } from '../context/round.js';
import type { Auth } from '../protocol/auth.js';
import { invalidParams } from '../protocol/errors.js';
import { stringParam } from '../protocol/params.js';
import type { JsonObject } from '../support/json.js';
import { Listing, type ListSettings } from './listing.js';
import type { Prompt } from './prompt.js';
import { Registry } from './registry.js';

/** The server's prompts, and the methods that serve them. */
export class Prompts extends Registry<Prompt> {
  readonly #listing: Listing<Prompt>;

  constructor(settings: ListSettings) {
    super();
    this.#listing = new Listing('prompts', settings, () => [...this.items.values()]);
  }

  protected changed(): void {
    this.#listing.invalidate();
  }

  list(call: Call): Cacheable {
    return this.#listing.page(call);
  }

  get(round: Round): Promise<JsonObject> {
    return this.open(stringParam(round.call.request.params, 'name'), round.call.auth).get(round);
  }

  open(name: string, auth: Auth | null): Prompt {
    const prompt = this.visible(name, auth);
    if (!prompt) throw invalidParams(`Unknown prompt: ${name.slice(0, 256)}`);
    prompt.requireScopes(auth);
    return prompt;
  }
}
