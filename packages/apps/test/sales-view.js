import { App } from '@modelcontextprotocol/ext-apps';

const app = new App({ name: 'sales', version: '1.0.0' });
let page = 1;

function show({ structuredContent }) {
  page = structuredContent.page;
  document.querySelector('output').textContent = structuredContent.titles.join(', ');
}

app.addEventListener('toolresult', show);
document.querySelector('button').onclick = async () =>
  show(await app.callServerTool({ name: 'next_page', arguments: { page } }));
await app.connect();
