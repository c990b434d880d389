export { defineEvent, type EmitOptions, type EventDefinition, type EventOptions } from './define-event.js';
export { events, type EventsOptions } from './extension.js';
