import { chromium } from 'playwright-core';
import { whenFinished } from './cleanup.js';
import { programPath } from './programs.js';

const DISABLED_FEATURES = [
  // Each window would draw its address bar in renderers of its own, which cost more than the page under test.
  'WebUIOmniboxPopup',
  'WebUIOmniboxAimPopup',
  // Chromium reads only the last such list, so these of Playwright's must be named again.
  'AimEnabled',
  'AvoidCorsURLLoaderRestartOnRedirect',
  'AvoidUnnecessaryBeforeUnloadCheckSync',
  'DestroyProfileOnBrowserClose',
  'HttpsFirstBalancedModeAutoEnable',
  'HttpsUpgrades',
  'LensOverlay',
  'MediaRouter',
  'NetworkTimeServiceQuerying',
  'OptimizationHints',
  'PaintHolding',
  'PreconnectToSearch',
  'ThirdPartyStoragePartitioning',
];

export async function launchBrowser() {
  const browser = await chromium.launch({
    executablePath: programPath('chromium'),
    args: [
      `--disable-features=${DISABLED_FEATURES.join()}`,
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
