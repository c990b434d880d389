import { chromium } from 'playwright-core';
import { whenFinished } from './cleanup.js';
import { programPath } from './programs.js';

export async function launchBrowser() {
  const browser = await chromium.launch({
    executablePath: programPath('chromium'),
    args: [
      '--disable-gpu',
      '--disable-quic',
      '--disable-background-networking',
      '--disable-component-update',
      '--disable-sync',
      '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost',
    ],
  });
  whenFinished(() => browser.close());
  return browser;
}
