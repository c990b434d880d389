import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { afterEach, expect, onTestFinished, test, vi } from 'vitest';

vi.mock('node:child_process', () => ({ execFileSync: vi.fn() }));
vi.mock('node:fs', async (original) => ({ ...(await original()), existsSync: vi.fn() }));

afterEach(() => {
  vi.restoreAllMocks();
  vi.unstubAllEnvs();
  vi.resetModules();
});

/** Sets up a run on a Debian machine that has every program but nginx. */
async function setUpWithoutNginx({ uid, ci }) {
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
  await import('@mcp-mount/test-support/install-programs');
  const { default: setup } = await import('@mcp-mount/test-support/global-setup');
  onTestFinished(setup({ provide: (name, value) => (run[name] = value) }));
  return { said: run.said, nginx: run.programs.nginx };
}

test('root installs a missing nginx, and says so', async () => {
  const { nginx, said } = await setUpWithoutNginx({ uid: 0, ci: 'true' });
  expect(nginx).toMatch(/nginx$/);
  expect(said).toContain('Installing nginx-light');
});

test('another user gets the command, and the tests of nginx are skipped', async () => {
  const { nginx, said } = await setUpWithoutNginx({ uid: 1000 });
  expect(nginx).toBeUndefined();
  expect(said).toContain('sudo apt-get install nginx-light');
});

test('in CI a skip is a failure', async () => {
  await expect(setUpWithoutNginx({ uid: 1000, ci: 'true' })).rejects.toThrow('nginx-light');
});
