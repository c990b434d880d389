export { appLogin, type AppLogin, type ConnectedApp, type GrantOwner } from './app-login.js';
export type {
  AppLoginOptions,
  AssertionClaims,
  EnterpriseIssuer,
  EnterpriseOptions,
  RegisteredClient,
} from './options.js';
export type { ConsentPageFields } from './consent/pages.js';
