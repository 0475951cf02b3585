// The token view: fetches the blocks on screen, and tracks what is pointed at and selected.

import { draw, headings, row, signature, widths } from "./cells.js";
import { element } from "./dom.js";
import { announce, listeners } from "./marks.js";
import { Scroller } from "./scroller.js";
import * as store from "./store.js";

const MOST_HELD = 128;
const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);

export class Tokens {
  marked = { hover: [], selected: [] };
  selected = null;
  held = new Map();

  constructor(host) {
    this.host = host;
    this.head = host.appendChild(element("div", "line head"));
    this.scroller = new Scroller(host);
    listeners.add(this);
    this.resizes = new ResizeObserver(() => this.fill());
    this.resizes.observe(host);
    host.addEventListener("scroll", () => this.scrolled(), { passive: true });
    host.addEventListener("pointermove", ({ target }) => this.hover(this.cellOf(target)));
    host.addEventListener("pointerleave", () => this.hover(null));
    host.addEventListener("click", ({ target }) => this.cellOf(target) && this.pick(this.tokensOf(this.cellOf(target))));
    host.addEventListener("keydown", (event) => this.key(event));
  }

  destroy() {
    for (const look in this.marked) this.announce(look, null);
    listeners.delete(this);
    this.resizes.disconnect();
  }

  shown() {
    return { blocks: this.scroller.range, reveal: this.props.reveal, held: this.hold() };
  }

  // Tells the server which blocks it needn't send again. They are kept until its answer has come.
  hold() {
    for (const block of this.scroller.blocks) {
      this.held.delete(block.key);
      this.held.set(block.key, block);
    }
    for (const key of [...this.held.keys()].slice(0, -MOST_HELD)) this.held.delete(key);
    return this.scroller.blocks.map((block) => block.key);
  }

  update(props) {
    const before = this.props;
    this.props = props;
    this.host.dataset.mode = props.mode;
    // The server's selection is older than one that is still on its way there.
    const picked = props.select ? !store.isSettled() : props.count === before?.count && same(props.selected, before.selected);
    if (!picked) this.selected = props.selected;
    if (!same(props.table, before?.table)) {
      this.head.replaceChildren(...headings(props.table));
      this.host.style.setProperty("--widths", widths(props.table));
    }
    this.show(props.blocks);
    if (props.reveal && !same(props.reveal, before?.reveal)) this.reveal(props.reveal[0]);
    if (this.selected || this.announced) this.announce("selected", this.selected);
    this.announced = Boolean(this.selected);
    this.fill();
  }

  show(given) {
    const blocks = given.map((block) => (block.columns ? block : this.held.has(block.key) && { ...this.held.get(block.key), ...block }));
    if (blocks.includes(false)) return store.update();
    // By number, since blocks of a repetitive text look alike, and each must keep its own element.
    const drawn = new Map(this.scroller.blocks.map((block) => [block.number, block]));
    for (const block of blocks) {
      const old = drawn.get(block.number);
      block.signature ??= signature(block, this.props);
      block.node = old?.signature === block.signature ? old.node : draw(block, this.props);
      block.node.block = block;
    }
    this.hovered = undefined;
    this.scroller.show(blocks, this.props.blockCount);
    this.paint("selected", this.selected && this.holds(this.selected));
  }

  // One request at a time. An answer for an older text is dropped.
  async fetch(query, then) {
    this.next = [query, then];
    if (this.fetching) return;
    this.fetching = true;
    let grew = false;
    while (this.next) {
      const [[asked, done], props, range] = [this.next, this.props, this.scroller.range];
      this.next = null;
      const request = { session: store.link.session, view: props.name, held: this.hold(), ...asked };
      const answer = await store.post("blocks", request).catch(() => ({}));
      if (answer.resend) store.update();
      grew = Boolean(answer.blocks);
      if (!answer.blocks || props !== this.props) continue;
      this.show(answer.blocks);
      done(answer);
      grew = !same(range, this.scroller.range);
    }
    this.fetching = false;
    if (grew) this.fill();
  }

  fill() {
    const needed = !this.fetching && this.scroller.needed();
    if (needed) this.fetch({ blocks: needed.blocks }, () => "share" in needed && this.scroller.land(needed.share));
  }

  scrolled() {
    this.fill();
    // Only the view that the user is in leads, so that the two don't push each other.
    if (this.host.matches(":hover, :focus")) this.lead();
  }

  otherView() {
    return [...listeners].find((each) => each instanceof Tokens && each.props.name === this.props.scrollWith);
  }

  lead() {
    const other = this.otherView();
    const top = other && this.cells().find((cell) => cell.offsetTop >= this.host.scrollTop && this.unitsOf(cell)[0] >= 0);
    if (top) other.follow(this.unitsOf(top)[0], top.offsetTop - this.host.scrollTop, this.host.scrollTop === 0);
  }

  follow(unit, fromTop, atStart) {
    const align = () => {
      const cell = this.cells().find((each) => this.unitsOf(each)[1] > unit);
      if (cell) this.host.scrollTop = atStart ? 0 : cell.offsetTop - fromTop;
    };
    const cells = this.cells();
    const [first, last] = this.scroller.range;
    const hasStart = first === 0 || this.unitsOf(cells[0])[0] <= unit;
    if (hasStart && (last === this.props.blockCount - 1 || this.unitsOf(cells.at(-1))[1] > unit)) align();
    else this.fetch({ unit }, align);
  }

  cells() {
    return this.scroller.blocks.flatMap((block) => [...block.node.children].filter((cell) => cell.count));
  }

  cellOf(target) {
    const cell = target.closest(".cells > *");
    return cell?.count ? cell : null;
  }

  tokensOf(cell) {
    const { number } = cell.parentNode.block.columns;
    return [number[cell.at], number[cell.at + cell.count - 1]];
  }

  unitsOf(cell) {
    const { unit_start: starts, unit_end: ends } = cell.parentNode.block.columns;
    return [starts[cell.at], ends[cell.at + cell.count - 1]];
  }

  holds([first, last]) {
    return (cell) => this.tokensOf(cell)[0] <= last && this.tokensOf(cell)[1] >= first;
  }

  reveal(token) {
    const scroll = () => {
      const cell = this.cells().find(this.holds([token, token]));
      if (!cell) return false;
      const { scrollTop, clientHeight } = this.host;
      const hidden = cell.offsetTop < scrollTop + this.head.offsetHeight || cell.offsetTop + 24 > scrollTop + clientHeight;
      if (hidden) this.host.scrollTop = cell.offsetTop - clientHeight / 3;
      if (hidden && !this.otherView()?.props.reveal) this.lead();
      return true;
    };
    if (!scroll() && token < this.props.count) {
      this.fetch({ token }, () => scroll() && this.selected && this.announce("selected", this.selected));
    }
  }

  hover(cell) {
    if (cell === this.hovered) return;
    this.hovered = cell;
    this.announce("hover", cell && this.tokensOf(cell));
  }

  pick(tokens) {
    this.selected = tokens;
    this.reveal(tokens[0]);
    this.announce("selected", tokens, true);
    if (this.props.select) store.act([...JSON.parse(this.props.select), ...tokens]);
  }

  key(event) {
    const [first, last] = this.selected ?? [0, -1];
    const moves = { ArrowLeft: first - 1, ArrowRight: last + 1, Home: 0, End: this.props.count - 1 };
    if (this.props.mode === "table") Object.assign(moves, { ArrowUp: first - 1, ArrowDown: last + 1 });
    if (!(event.key in moves) || event.altKey || event.metaKey || !this.props.count) return;
    event.preventDefault();
    const token = Math.min(Math.max(moves[event.key], 0), this.props.count - 1);
    this.hover(null);
    const fold = this.cells().find((cell) => cell.matches(".folded") && this.holds([token, token])(cell));
    this.pick(fold ? this.tokensOf(fold) : [token, token]);
  }

  announce(look, tokens, scroll = false) {
    const rows = [];
    for (const block of tokens ? this.scroller.blocks : []) {
      block.columns.number.forEach((number, at) => number >= tokens[0] && number <= tokens[1] && rows.push(row(block, at)));
    }
    const linked = rows.filter((each) => each.unit_start >= 0);
    const units = linked.length ? [linked[0].unit_start, linked.at(-1).unit_end] : null;
    announce({ view: this, link: this.props.link, look, tokens, units, rows, scroll });
  }

  mark({ view, link, look, tokens, units }) {
    if (view === this) return this.paint(look, tokens && this.holds(tokens));
    // Of two views that scroll together, each has a selection of its own.
    if (!link || link !== this.props.link || (look === "selected" && this.props.scrollWith)) return;
    this.paint(look, units && ((cell) => this.unitsOf(cell)[0] < units[1] && this.unitsOf(cell)[1] > units[0]));
  }

  paint(look, test) {
    for (const cell of this.marked[look]) cell.classList.remove(look);
    this.marked[look] = test ? this.cells().filter(test) : [];
    for (const cell of this.marked[look]) cell.classList.add(look);
    this.host.toggleAttribute("data-many", this.marked.selected.length > 1);
  }
}
