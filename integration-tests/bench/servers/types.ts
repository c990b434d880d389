import type { Server } from 'node:http';

export type Library = 'floor' | 'ours' | 'official' | 'tmcp';

/** What a server process is asked to be. */
export interface Setup {
  readonly library: Library;
  readonly host: 'fastify' | 'express' | 'node' | 'fetch' | 'stdio';
  readonly tools: number;
  /** The search tools take one string, and nothing else. */
  readonly hasOneArgument?: boolean;
  /** Each tenant has search tools of its own. A header names the caller's tenant. */
  readonly hasTenants?: boolean;
  /** Requires a JWT of this issuer. */
  readonly issuer?: string;
  /** Is its own authorization server, for a user who is always logged in. */
  readonly hasLogin?: boolean;
  /** Is the app of `production.ts`, in place of the bookshop. */
  readonly isProduction?: boolean;
  /** Has the floor serialise its list of tools once, and not for each request. */
  readonly keepsListText?: boolean;
}

/** A server that is ready for requests. */
export interface Running {
  /** There is none on stdio. */
  readonly http?: Server;
  notifyToolsChanged(): void;
  notifyResourceUpdated(uri: string): void;
}
