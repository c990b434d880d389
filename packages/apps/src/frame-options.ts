import { checkOptionNames, isObject, isStringArray, quote } from '#core';

const CSP_LISTS = ['connectDomains', 'resourceDomains', 'frameDomains', 'baseUriDomains'];
const PERMISSIONS = ['camera', 'microphone', 'geolocation', 'clipboardWrite'] as const;

/** What a view asks of the frame that a client shows it in. */
export interface FrameOptions {
  /** The origins that the view may reach, such as `https://api.shop.example`. Default: none. */
  csp?: {
    /** For `fetch` and WebSockets. */
    connectDomains?: readonly string[];
    /** For scripts, styles, images, fonts and media. */
    resourceDomains?: readonly string[];
    /** For nested frames. */
    frameDomains?: readonly string[];
    /** For a `<base>` element. */
    baseUriDomains?: readonly string[];
  };
  /** The browser features to ask for, as in `{ camera: {} }`. A client may refuse them. Default: none. */
  permissions?: { [Name in (typeof PERMISSIONS)[number]]?: Record<string, never> };
  /** An origin of its own for the frame, in the form that the client documents. Default: the client's choice. */
  domain?: string;
  /** Whether the client draws a border and a background. Default: the client's choice. */
  prefersBorder?: boolean;
}

export const FRAME_OPTIONS = ['csp', 'permissions', 'domain', 'prefersBorder'];

/** A client joins these into its policy, where a space, a quote or a separator would begin something else. */
const CSP_SOURCE = /^[^\s'";,]+$/;

/** Checks the options, since a client ignores a wrong one without a word, and gives a copy. */
export function readFrameOptions(
  { csp, permissions, domain, prefersBorder }: FrameOptions,
  label: string,
): object {
  if (csp !== undefined) checkCsp(csp, label);
  if (permissions !== undefined) checkPermissions(permissions, label);
  if (domain !== undefined && typeof domain !== 'string')
    throw new TypeError(`${label}: domain must be a string.`);
  if (prefersBorder !== undefined && typeof prefersBorder !== 'boolean') {
    throw new TypeError(`${label}: prefersBorder must be true or false.`);
  }
  return structuredClone({ csp, permissions, domain, prefersBorder });
}

function checkCsp(csp: unknown, label: string): void {
  if (!isObject(csp)) throw new TypeError(`${label}: csp must be an object, as in { connectDomains: [] }.`);
  checkOptionNames(`${label}, csp`, csp, CSP_LISTS);
  for (const [name, origins = []] of Object.entries(csp)) {
    if (isStringArray(origins) && origins.every((origin) => CSP_SOURCE.test(origin))) continue;
    throw new TypeError(
      `${label}: csp.${name} is ${quote(origins)}. Give an array with one origin in each string, ` +
        "as in ['https://api.shop.example'].",
    );
  }
}

function checkPermissions(permissions: unknown, label: string): void {
  if (!isObject(permissions) || !Object.values(permissions).every((each = {}) => isObject(each))) {
    throw new TypeError(`${label}: give each permission an empty object, as in { camera: {} }.`);
  }
  checkOptionNames(`${label}, permissions`, permissions, PERMISSIONS);
}
