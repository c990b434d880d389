import type { FastifyReply } from 'fastify';
import { readFile } from 'node:fs/promises';

export interface Html {
  markup: string;
}
type Content = string | number | Html | Html[];

const STYLE: Html = {
  markup: `<style>${await readFile(new URL('style.css', import.meta.url), 'utf8')}</style>`,
};

function render(content: Content): string {
  if (Array.isArray(content)) return content.map(render).join('');
  if (typeof content === 'object') return content.markup;
  return String(content).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

/** A template that escapes its values, except those that are templates themselves. */
export function html(parts: TemplateStringsArray, ...values: Content[]): Html {
  return { markup: String.raw({ raw: parts }, ...values.map(render)) };
}

export function list(items: Html[], whenEmpty: string): Html {
  if (items.length === 0) return html`<p class="quiet">${whenEmpty}</p>`;
  return html`<ul>
    ${items.map((item) => html`<li>${item}</li>`)}
  </ul>`;
}

export function sendPage(reply: FastifyReply, title: string, body: Html): FastifyReply {
  const page = html`<!doctype html>
    <html lang="en">
      <meta name="viewport" content="width=device-width, initial-scale=1" />
      <title>${title}</title>
      <link rel="icon" href="data:," />
      ${STYLE}
      <main>
        <h1>${title}</h1>
        ${body}
      </main>
    </html>`;
  return reply
    .type('text/html; charset=utf-8')
    .header('content-security-policy', "frame-ancestors 'none'")
    .header('x-frame-options', 'DENY')
    .send(page.markup);
}
