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
/** The cards whose last move is pending or has failed, by id. This outlasts a drawing. */
export const moves = new Map<number, { state: 'pending' | 'failed'; to: Column }>();

function find(selector: string, within: ParentNode = document): HTMLElement {
  return within.querySelector(selector)!;
}

function copyOf(templateId: string): HTMLElement {
  const { content } = find(templateId) as HTMLTemplateElement;
  return content.firstElementChild!.cloneNode(true) as HTMLElement;
}

/** Shows the state of a card's move at the card. Its buttons stay, so that the focus does too. */
export function drawMove({ id }: Card, element = find(`#card-${id}`)): void {
  const move = moves.get(id);
  if (!move) return;
  const isPending = move.state === 'pending';
  element.className = move.state;
  element.draggable = !isPending;
  for (const button of element.querySelectorAll('button')) button.ariaDisabled = String(isPending);
  find('.note', element).textContent = isPending
    ? 'Moving…'
    : `Could not move to ${move.to.name}. Try again, or ask for a fresh board.`;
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
      // The second click of a double click would hit the card that has taken this one's place.
      button.onclick = ({ detail }) => void (detail < 2 && move(card, to));
    } else button.remove();
  }
  element.ondragstart = () => void (dragged = card);
  element.ondragend = () => void (dragged = undefined);
  drawMove(card, element);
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
  find('#message').textContent = message;
}
