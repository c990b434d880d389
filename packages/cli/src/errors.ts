import { pathToFileURL } from 'node:url';
import { inspect } from 'node:util';
import { OWN_PACKAGES } from './installation.js';

/** Something that the user can put right from the message alone. */
export class CommandError extends Error {
  /** 2 for a command line that cannot be read, and otherwise 1. */
  readonly exitCode: number;

  constructor(message: string, exitCode = 1) {
    super(message);
    this.exitCode = exitCode;
  }
}

const OTHERS_CODE = ['(node:', 'at node:', 'node_modules', OWN_PACKAGES, pathToFileURL(OWN_PACKAGES).href];

/** A throw as the user needs it, without the stack frames of Node and of libraries. */
export function describeError(error: unknown): string {
  if (error instanceof CommandError) return error.message;
  return inspect(error).replace(/\n +at .*?(?=( \{)?$)/gm, (frame) =>
    OTHERS_CODE.some((place) => frame.includes(place)) ? '' : frame,
  );
}
