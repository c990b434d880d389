// As root on Debian, installs the programs that the tests need. It runs once, before the workspaces' tests.
import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { missingPackages } from './debian-packages.js';

const missing = missingPackages();

if (missing.length > 0 && process.getuid?.() === 0 && existsSync('/etc/debian_version')) {
  console.log(`Installing ${missing.join(', ')} with apt-get, for the tests.`);
  const options = {
    stdio: ['ignore', 'ignore', 'inherit'],
    env: { ...process.env, DEBIAN_FRONTEND: 'noninteractive' },
  };
  execFileSync('apt-get', ['update', '-qq'], options);
  execFileSync('apt-get', ['install', '-y', '-qq', '--no-install-recommends', ...missing], options);
}
