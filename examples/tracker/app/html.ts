import type { FastifyReply } from 'fastify';

interface Html {
  markup: string;
}
type Content = string | number | Html | Html[];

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
  if (items.length === 0) return html`<p>${whenEmpty}</p>`;
  return html`<ul>
    ${items.map((item) => html`<li>${item}</li>`)}
  </ul>`;
}

export function sendPage(reply: FastifyReply, title: string, body: Html): FastifyReply {
  const page = html`<!doctype html>
    <html lang="en">
      <meta name="viewport" content="width=device-width, initial-scale=1" />
      <title>${title} - Tracker</title>
      <style>
        :root {
          color-scheme: light dark;
          font:
            16px/1.5 system-ui,
            sans-serif;
        }
        main {
          max-width: 36rem;
          margin: 3rem auto;
          padding: 0 1rem;
        }
        label,
        label input {
          display: block;
          margin-bottom: 1rem;
        }
        input,
        button {
          font: inherit;
          padding: 0.3rem 0.8rem;
        }
        li {
          margin-bottom: 0.5rem;
        }
      </style>
      <main>
        <h1>${title}</h1>
        ${body}
      </main>
    </html>`;
  return reply.type('text/html; charset=utf-8').header('x-frame-options', 'DENY').send(page.markup);
}
