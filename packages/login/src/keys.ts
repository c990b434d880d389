import { digest } from '#core';

/** Fields: `terms` and `used` as JSON, and `claims` sealed. */
export const grantKey = (id: string): string => `login:v1:grant:${id}`;
/** Apart from its grant, so that a request which ends the grant does not free the code for a slower one. */
export const codeKey = (id: string): string => `login:v1:code:${id}`;
/** The index of a subject's grants. Fields: the tenant and expiry of each as JSON, under its id. */
export const indexKey = (subject: string): string => `login:v1:user:${digest(subject)}`;
