import type { Audience, Auth, Parsed, Schema, Unparsed } from '#core';
import { EventType } from './event-type.js';

/** The options of `defineEvent`. */
export interface EventOptions<Input = undefined, Payload = Schema> {
  title?: string;
  /** Tells the model when the event happens. */
  description?: string;
  /** The schema of a subscription's arguments. It needs `match`. Default: none. */
  input?: Input;
  /** The schema of the event's data, which is an object. What it does not declare is dropped. */
  payload: Payload;
  /** What a subscriber must have. */
  scopes?: readonly string[];
  /** Hides the event from a caller, for whom it then does not exist. */
  visible?: (auth: Auth | null) => boolean;
  /** Whether this subscriber gets this event. `data` is as it was stored, in JSON. Default: all in the audience do. */
  match?: (data: Parsed<Payload>, args: Parsed<Input>, auth: Auth | null) => boolean | PromiseLike<boolean>;
}

/** The options of `emit`. */
export interface EmitOptions {
  /** 1 to 128 of `A-Za-z0-9_-`. A repeat for the same event and audience is dropped. Default: a random one. */
  id?: string;
}

/** A kind of event, for the list that `events` takes. */
export interface EventDefinition<Data = never> {
  readonly name: string;
  /** Resolves once the event is stored, and its subscribers get it from there. */
  emit(data: Data, audience: Audience, options?: EmitOptions): Promise<void>;
}

/** Defines something that happens in the app, and that clients can subscribe to. */
export function defineEvent<Payload extends Schema, Input extends Schema | undefined = undefined>(
  name: string,
  options: EventOptions<Input, Payload>,
): EventDefinition<Unparsed<Payload, object>> {
  return new EventType(name, options as unknown as EventOptions<Schema>);
}
