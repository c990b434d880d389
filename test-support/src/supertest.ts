import supertest from 'supertest';
import { JSON_HEADERS } from './http.js';
import { mirroredHeaders, modernRequest } from './messages.js';

/** A supertest request to an endpoint, with the usual headers. An undefined value leaves one out. */
export function requestTo(url, method, headers) {
  const given = Object.entries({ ...JSON_HEADERS, ...headers }).filter(([, value]) => value !== undefined);
  return supertest(url)[method]('').set(Object.fromEntries(given));
}

/** Posts a 2026-07-28 request, with the headers that mirror it. */
export function postModern(url, method, params, headers) {
  const message = modernRequest(1, method, params);
  return requestTo(url, 'post', { ...mirroredHeaders(message), ...headers }).send(JSON.stringify(message));
}
