export { appLogin, type AppLogin, type ConnectedApp } from './app-login.js';
export type { AppLoginOptions, RegisteredClient } from './options.js';
export type { ConsentPageFields } from './pages.js';
