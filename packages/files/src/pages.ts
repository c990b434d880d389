import type { Auth, JsonObject } from '#core';
import { escapeHtml, nameOf, page } from '#core/html';
import type { Problem } from './problems.js';
import { formatBytes } from './units.js';

/** What an upload is for. None of it is escaped. */
export interface Purpose {
  readonly appName: string;
  readonly title: string;
  readonly description: string | undefined;
  readonly args: JsonObject;
  readonly auth: Auth | null;
  readonly field: string;
  readonly maxBytes: number;
}

const LONGEST_TEXT = 300;

/** The form works without this. It saves sending a file that is too large, and a second press on a spent link. */
const SCRIPT = `
const [input, button] = document.forms[0].elements;
const note = document.getElementById('note');
const fits = () => !(input.files[0]?.size > Number(input.dataset.maxBytes));
input.onchange = () => {
  note.textContent = input.dataset.tooLarge;
  note.hidden = fits();
};
input.form.onsubmit = (event) => {
  if (!fits()) return event.preventDefault();
  button.disabled = true;
  button.textContent = 'Sending\\u2026';
};
`;

export function wantsPage({ headers }: Request): boolean {
  return /\btext\/html\b/.test(headers.get('accept') ?? '');
}

/** Text that a user or a model wrote, isolated so that its direction cannot reorder the words around it. */
function quoted(value: unknown): string {
  const text = typeof value === 'string' ? value : JSON.stringify(value);
  return `<bdi>${escapeHtml(text.length > LONGEST_TEXT ? `${text.slice(0, LONGEST_TEXT)}…` : text)}</bdi>`;
}

function summaryOf({ title, description, args }: Purpose): string {
  const rows = Object.entries(args).map(
    ([name, value]) => `<li><span class="quiet">${quoted(name)}:</span> ${quoted(value)}</li>`,
  );
  return `<ul aria-label="What the file is for">
<li><strong>${quoted(title)}</strong>${description ? `<br>${quoted(description)}` : ''}</li>
${rows.join('\n')}
</ul>`;
}

function sentencesOf({ message, detail, advice }: Problem): string {
  return [`${message}.`, detail, advice].filter(Boolean).join(' ');
}

/** `problem` is why the last file was refused, where that has not spent the link. */
export function uploadPage(purpose: Purpose, problem?: Problem): Response {
  const { appName, auth, field, maxBytes } = purpose;
  const title = `Send a file to ${escapeHtml(appName)}`;
  const limit = formatBytes(maxBytes);
  const tenant = auth?.tenant === undefined ? '' : ` in <strong>${quoted(auth.tenant)}</strong>`;
  const account = auth && `<p class="quiet">As <strong>${quoted(nameOf(auth))}</strong>${tenant}</p>`;
  const content = `<h1>${title}</h1>
${account ?? ''}
<h2>What it is for</h2>
${summaryOf(purpose)}
<p id="note" class="note" role="alert"${problem ? `>${escapeHtml(sentencesOf(problem))}` : ' hidden>'}</p>
<form class="stacked" method="post" enctype="multipart/form-data">
<label for="file">One file, of at most ${limit}</label>
<input id="file" type="file" name="${escapeHtml(field)}" required data-max-bytes="${maxBytes}"
  data-too-large="The file is too large. The limit is ${limit}. Choose a smaller one.">
<button class="main">Upload</button>
</form>`;
  return page(problem?.status ?? 200, title, content, SCRIPT);
}

export function donePage(purpose: Purpose, fileName: string): Response {
  const content = `<h1>Your file has been uploaded</h1>
<p>${escapeHtml(purpose.appName)} has received <strong>${quoted(fileName)}</strong>.</p>
${summaryOf(purpose)}
<p class="quiet">You can close this page, and tell your assistant that it is done.</p>`;
  return page(200, 'Your file has been uploaded', content);
}

/** A page for a browser, and plain text for any other client. */
export function problemReply(request: Request, problem: Problem): Response {
  const { status, message, detail, advice } = problem;
  if (!wantsPage(request)) {
    const headers = { 'cache-control': 'no-store', 'x-content-type-options': 'nosniff' };
    return new Response(`${sentencesOf(problem)}\n`, { status, headers });
  }
  const content = `<h1>${message}</h1>
${detail ? `<p class="note">${quoted(detail)}</p>` : ''}
<p>${advice}</p>`;
  return page(status, message, content);
}
