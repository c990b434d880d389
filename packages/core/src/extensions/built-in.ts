import type { Extension } from './extension.js';

/** Options that built-in extensions add to a server, by module augmentation. */
export interface ExtensionServerOptions {}

/** An extension that every server has, although it is not in `extensions`. */
export interface BuiltInExtension {
  /** The server's options that it takes. */
  readonly names: readonly string[];
  /** Runs for each new server, and throws for a mistake in those options. */
  create(options: ExtensionServerOptions): Extension;
}

export const BUILT_IN: BuiltInExtension[] = [];

/** Gives the extension to every server that this process makes from now on. */
export function addBuiltIn(extension: BuiltInExtension): void {
  BUILT_IN.push(extension);
}
