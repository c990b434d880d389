import type { Schema } from '../schema/types.js';
import { Prompt } from './prompt.js';
import { Resource } from './resource.js';
import { Tool } from './tool.js';
import type {
  PromptHandler,
  PromptOptions,
  ResourceHandler,
  ResourceOptions,
  ToolHandler,
  ToolOptions,
} from './types.js';

declare const NEEDS: unique symbol;

/** A checked tool, resource or prompt, for a server whose lifespan yields what it needs. */
export interface Definition<Kind extends 'tool' | 'resource' | 'prompt', Lifespan = unknown> {
  /** The name or URI that it will be registered under. */
  readonly name: string;
  readonly [NEEDS]: (lifespan: Lifespan) => Kind;
}

/** The signature of `defineTool`. */
export type DefineTool<Lifespan> = <
  Input extends Schema | undefined = undefined,
  Output extends Schema | undefined = undefined,
  Deps = unknown,
>(
  name: string,
  options: ToolOptions<Input, Output, Deps, Lifespan>,
  handler: ToolHandler<Input, Output, Deps, Lifespan>,
) => Definition<'tool', Lifespan>;

/** The signature of `defineResource`. */
export type DefineResource<Lifespan> = <Uri extends string>(
  uriOrTemplate: Uri,
  options: ResourceOptions<Uri, Lifespan>,
  handler: ResourceHandler<Uri, Lifespan>,
) => Definition<'resource', Lifespan>;

/** The signature of `definePrompt`. */
export type DefinePrompt<Lifespan> = <Input extends Schema | undefined = undefined>(
  name: string,
  options: PromptOptions<Input, Lifespan>,
  handler: PromptHandler<Input, Lifespan>,
) => Definition<'prompt', Lifespan>;

/** What a source's `load` gives. */
export type AnyDefinition<Lifespan = unknown> = Definition<'tool' | 'resource' | 'prompt', Lifespan>;

/** One function serves every lifespan: `for` only tells the type checker which. */
function definer<Define>(Kind: new (name: string, options: never, handler: never) => object): Define {
  const define = (name: string, options: never, handler: never): object => new Kind(name, options, handler);
  return Object.assign(define, { for: () => define }) as Define;
}

/** Makes a tool for `addTool`. `defineTool.for<Lifespan>()(…)` types its `lifespanContext`. */
export const defineTool: DefineTool<unknown> & { for<Lifespan>(): DefineTool<Lifespan> } = definer(Tool);

/** Makes a resource for `addResource`. `defineResource.for<Lifespan>()(…)` types its `lifespanContext`. */
export const defineResource: DefineResource<unknown> & { for<Lifespan>(): DefineResource<Lifespan> } =
  definer(Resource);

/** Makes a prompt for `addPrompt`. `definePrompt.for<Lifespan>()(…)` types its `lifespanContext`. */
export const definePrompt: DefinePrompt<unknown> & { for<Lifespan>(): DefinePrompt<Lifespan> } =
  definer(Prompt);
