import type { Frame } from '../call/frame.js';
import { invalidParams } from '../protocol/errors.js';
import { objectParam } from '../protocol/params.js';
import { prepareInput, type InputSchema } from '../schema/input.js';
import type { ArgumentRules, Checked, Schema, Sender } from '../schema/types.js';
import { isObject, isStringArray, type JsonObject } from '../support/json.js';
import { Item } from './item.js';
import { toPromptResult } from './prompt-result.js';
import type { Completer, PromptOptions, UntypedHandler } from './types.js';

const RULES: ArgumentRules = { lenientArguments: true, ignoreArguments: 'all' };

interface PromptArgument {
  name: string;
  title: unknown;
  description: unknown;
  required: boolean;
}

function argumentsOf({ properties, required }: JsonObject): PromptArgument[] {
  return Object.entries(isObject(properties) ? properties : {}).map(([name, property]) => {
    const { title, description } = isObject(property) ? property : ({} as JsonObject);
    return { name, title, description, required: isStringArray(required) && required.includes(name) };
  });
}

/** A prompt, with its schema prepared at registration. */
export class Prompt extends Item {
  readonly listing: string;
  readonly completers: Map<string, Completer>;
  readonly #input: InputSchema;
  readonly #required: readonly string[];
  readonly #description: string | undefined;

  constructor(name: string, options: PromptOptions<Schema>, handler: UntypedHandler) {
    super('Prompt', name, options, handler, ['input', 'complete']);
    this.#input = prepareInput(options.input, this.label);
    this.#description = options.description;
    const published = argumentsOf(this.#input.json);
    const names = published.map((argument) => argument.name);
    this.#required = published.filter((argument) => argument.required).map((argument) => argument.name);
    this.completers = this.functions('complete', options.complete, names);
    this.listing = this.describe({ name, arguments: published }, options);
  }

  async get(frame: Frame): Promise<JsonObject> {
    const checked = await this.#check(objectParam(frame.request.params, 'arguments'), frame.call);
    if (checked.problem !== undefined)
      throw invalidParams(`Invalid arguments for ${this.name}. ${checked.problem}`);
    frame.args = checked.value;

    const value = await this.handler(checked.value, frame.context);
    return toPromptResult(value, this.label, this.#description);
  }

  /** Arguments come from a form: all are strings, and a field that was left blank may be sent as `""`. */
  async #check(args: JsonObject, sender: Sender): Promise<Checked> {
    const checked = await this.#input.check(args, RULES, sender);
    if (checked.problem === undefined || !Object.values(args).includes('')) return checked;
    const filled = Object.entries(args).filter(
      ([name, value]) => value !== '' || this.#required.includes(name),
    );
    return this.#input.check(Object.fromEntries(filled), RULES, sender);
  }
}
