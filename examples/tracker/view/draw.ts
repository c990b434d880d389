import type { Card, Status } from '../app/cards.js';

export interface Column {
  status: Status;
  name: string;
}
type Move = (card: Card, to: Column) => Promise<void>;

const COLUMNS: Column[] = [
  { status: 'todo', name: 'To do' },
  { status: 'doing', name: 'Doing' },
  { status: 'done', name: 'Done' },
];

let dragged: Card | undefined;

function find(selector: string, within: ParentNode = document): HTMLElement {
  return within.querySelector(selector)!;
}

function copyOf(templateId: string): HTMLElement {
  const { content } = find(templateId) as HTMLTemplateElement;
  return content.firstElementChild!.cloneNode(true) as HTMLElement;
}

function cardElement(card: Card, columnIndex: number, move: Move): HTMLElement {
  const element = copyOf('#card');
  element.id = `card-${card.id}`;
  find('h3', element).textContent = card.title;
  find('.id', element).textContent = `#${card.id}`;
  for (const [name, value] of Object.entries(card.fields)) {
    find('.fields', element).appendChild(document.createElement('span')).textContent = `${name}: ${value}`;
  }

  const targets = { '.back': COLUMNS[columnIndex - 1], '.forward': COLUMNS[columnIndex + 1] };
  for (const [selector, to] of Object.entries(targets)) {
    const button = find(selector, element);
    if (to) {
      button.ariaLabel = `Move ${card.title} to ${to.name}`;
      button.onclick = () => move(card, to);
    } else button.remove();
  }
  element.ondragstart = () => void (dragged = card);
  element.ondragend = () => void (dragged = undefined);
  return element;
}

export function drawCards(cards: Card[], move: Move): void {
  const sections = COLUMNS.map((column, index) => {
    const own = cards.filter(({ status }) => status === column.status);
    const section = copyOf('#column');
    section.id = column.status;
    section.ariaLabel = column.name;
    find('.name', section).textContent = column.name;
    find('.count', section).textContent = String(own.length);
    find('ul', section).append(...own.map((card) => cardElement(card, index, move)));

    section.ondragover = (event) => {
      if (dragged && dragged.status !== column.status) event.preventDefault();
    };
    section.ondrop = () => dragged && move(dragged, column);
    return section;
  });
  find('main').replaceChildren(...sections);
}

/** Drawing replaces the button that had the focus. This gives it to the arrow that moves the card further. */
export function focusCard(card: Card, to: Column): void {
  const wentForward = COLUMNS.findIndex(({ status }) => status === card.status) < COLUMNS.indexOf(to);
  find(`#card-${card.id} button:${wentForward ? 'last' : 'first'}-of-type`).focus();
}

export function drawTitle(title: string): void {
  find('h1').textContent = title;
}

/** Shows a message, which a screen reader also reads out. */
export function announce(message: string): void {
  find('[role=status]').textContent = message;
}
