// What packages import as `#core/html`: the look and the headers of the pages that users see in a browser.
import { hash } from 'node:crypto';

const STYLE = `
:root { color-scheme: light dark; --page: #f3f4f6; --card: #fff; --text: #16181d; --quiet: #555c68;
  --line: #d9dce1; --edge: #7d8491; --accent: #1f56c9; --on-accent: #fff; --note: #fdf4dc; }
@media (prefers-color-scheme: dark) {
  :root { --page: #101216; --card: #1b1e24; --text: #eceef2; --quiet: #a6adb9;
    --line: #333842; --accent: #8db3ff; --on-accent: #0c1526; --note: #352c12; }
}
* { box-sizing: border-box; }
body { margin: 0; min-height: 100vh; display: grid; place-items: center; padding: 1rem;
  background: var(--page); color: var(--text); font: 1rem/1.5 system-ui, sans-serif; }
main { width: 100%; min-width: 0; max-width: 27rem; padding: clamp(1.25rem, 6vw, 2rem); background: var(--card);
  border: 1px solid var(--line); border-radius: 0.75rem; overflow-wrap: anywhere; }
h1 { margin: 0 0 0.5rem; font-size: 1.375rem; line-height: 1.3; overflow: hidden; }
h2 { margin: 1.5rem 0 0.5rem; font-size: 1rem; }
p { margin: 0 0 0.75rem; }
ul { margin: 0 0 1.25rem; padding: 0; list-style: none; border: 1px solid var(--line); border-radius: 0.5rem; }
li { padding: 0.625rem 0.875rem; }
li + li { border-top: 1px solid var(--line); }
a { color: var(--accent); }
strong { color: var(--text); }
.quiet { color: var(--quiet); }
.note { padding: 0.75rem 0.875rem; background: var(--note); border-radius: 0.5rem; font-size: 0.9375rem; }
form { display: flex; gap: 0.75rem; margin-top: 1.5rem; }
button { flex: 1; min-height: 2.875rem; font: inherit; font-weight: 600; cursor: pointer;
  color: inherit; background: none; border: 1px solid var(--edge); border-radius: 0.5rem; }
button.main { color: var(--on-accent); background: var(--accent); border-color: var(--accent); }
button:disabled { opacity: 0.6; cursor: progress; }
form.stacked { flex-direction: column; }
label { font-weight: 600; }
input[type=file] { width: 100%; padding: 0.75rem; font: inherit; color: var(--quiet);
  border: 1px dashed var(--edge); border-radius: 0.5rem; }
::file-selector-button { min-height: 2.5rem; margin-right: 0.75rem; padding: 0 0.875rem; font: inherit; cursor: pointer;
  color: var(--text); background: var(--page); border: 1px solid var(--line); border-radius: 0.5rem; }
:focus-visible { outline: 3px solid var(--accent); outline-offset: 2px; }
`;

/** Without `form-action`, which browsers also apply to the redirect that takes the user back to the client. */
const ANY_PAGE_POLICY = "frame-ancestors 'none'; base-uri 'none'; object-src 'none'";
const OWN_PAGE_POLICY = `default-src 'none'; style-src ${sourceOf(STYLE)}; img-src data:; ${ANY_PAGE_POLICY}`;

/** How a content security policy names an inline style or script. */
function sourceOf(text: string): string {
  return `'sha256-${hash('sha256', text, 'base64')}'`;
}

/** What a page calls a user. It is not escaped. */
export function nameOf({ subject, claims }: { subject: string; claims: object }): string {
  const { name, email, username } = claims as Record<string, unknown>;
  return (
    [name, email, username].find((each): each is string => typeof each === 'string' && each !== '') ?? subject
  );
}

export function escapeHtml(text: string): string {
  const entities: Record<string, string> = { '&': 'amp', '<': 'lt', '>': 'gt', '"': 'quot', "'": '#39' };
  return text.replace(/[&<>"']/g, (character) => `&${entities[character]};`);
}

/** A page that cannot be framed or cached. The default policy leaves an app's page its styles and images. */
export function htmlResponse(html: string, status = 200, policy: string = ANY_PAGE_POLICY): Response {
  const headers = {
    'content-type': 'text/html; charset=utf-8',
    'content-security-policy': policy,
    'x-frame-options': 'DENY',
    'x-content-type-options': 'nosniff',
    // Under `no-referrer`, a browser hides the form's own origin as well.
    'referrer-policy': 'same-origin',
    'cache-control': 'no-store',
  };
  return new Response(html, { status, headers });
}

/** One of our own pages. `title` and `content` are HTML. It loads nothing, and runs only `script`. */
export function page(status: number, title: string, content: string, script?: string): Response {
  const html = `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${title}</title>
<link rel="icon" href="data:,">
<style>${STYLE}</style>
</head>
<body>
<main>
${content}
</main>
${script ? `<script>${script}</script>\n` : ''}</body>
</html>
`;
  return htmlResponse(
    html,
    status,
    script ? `${OWN_PAGE_POLICY}; script-src ${sourceOf(script)}` : OWN_PAGE_POLICY,
  );
}
