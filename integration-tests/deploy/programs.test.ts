import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { afterEach, expect, test, vi } from 'vitest';
import setup from '@mcp-mount/test-support/global-setup';

vi.mock('node:child_process', () => ({ execFileSync: vi.fn() }));
vi.mock('node:fs', () => ({ existsSync: vi.fn() }));

afterEach(() => {
  vi.restoreAllMocks();
  vi.unstubAllEnvs();
});

/** Sets up a run on a Debian machine that has every program but nginx. */
function setUpWithoutNginx({ uid, ci }) {
  let isInstalled = false;
  vi.mocked(existsSync).mockImplementation((path) => isInstalled || !String(path).endsWith('nginx'));
  vi.mocked(execFileSync).mockImplementation(
    (_command, args) => (isInstalled = args.includes('nginx-light')),
  );
  vi.spyOn(process, 'getuid').mockReturnValue(uid);
  vi.stubEnv('CI', ci);
  const run = { said: '' };
  for (const level of ['log', 'warn'])
    vi.spyOn(console, level).mockImplementation((line) => (run.said += line));
  setup({ provide: (_name, programs) => (run.nginx = programs.nginx) });
  return run;
}

test('root installs a missing nginx, and says so', () => {
  const { nginx, said } = setUpWithoutNginx({ uid: 0, ci: 'true' });
  expect(nginx).toMatch(/nginx$/);
  expect(said).toContain('Installing nginx-light');
});

test('another user gets the command, and the tests of nginx are skipped', () => {
  const { nginx, said } = setUpWithoutNginx({ uid: 1000 });
  expect(nginx).toBeUndefined();
  expect(said).toContain('sudo apt-get install nginx-light');
});

test('in CI a skip is a failure', () => {
  expect(() => setUpWithoutNginx({ uid: 1000, ci: 'true' })).toThrow('nginx-light');
});
