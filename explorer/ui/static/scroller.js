// A long list of blocks of which only those near the screen exist. Two spacers stand for the rest.

import { element } from "./dom.js";

// Browsers cap an element's height, Firefox at about 17 million pixels.
const TALLEST = 15_000_000;

export class Scroller {
  blocks = [];
  count = 1;
  estimate = 0;

  constructor(host) {
    this.host = host;
    [this.above, this.below] = [element("div"), element("div")];
    host.append(this.above, this.below);
  }

  get range() {
    return this.blocks.length ? [this.blocks[0].number, this.blocks.at(-1).number] : [0, 3];
  }

  // Each of `blocks` has a `number` and a `node`. What is on screen stays where it is.
  show(blocks, count) {
    const { host } = this;
    const staying = new Set(blocks.map((block) => block.number));
    const isAnchor = ({ number, node }) => staying.has(number) && node.offsetTop + node.offsetHeight > host.scrollTop;
    const anchor = this.count > 1 && this.blocks.find(isAnchor);
    const anchorAt = anchor && anchor.node.offsetTop - host.scrollTop;
    const nodes = new Set(blocks.map((block) => block.node));
    for (const { node } of this.blocks) if (!nodes.has(node)) node.remove();
    blocks.reduce((last, { node }) => (last.nextSibling === node || last.after(node), node), this.above);
    Object.assign(this, { blocks, count });
    const [first, last] = this.range;
    if (count > blocks.length) {
      const measured = Math.min(Math.max(this.height / blocks.length, 20), TALLEST / count);
      if (Math.abs(measured - this.estimate) > measured / 2) this.estimate = Math.ceil(measured);
    }
    this.above.style.height = `${first * this.estimate}px`;
    this.below.style.height = `${(count - 1 - last) * this.estimate}px`;
    if (anchor) {
      const top = blocks.find((block) => block.number === anchor.number).node.offsetTop - anchorAt;
      if (Math.abs(top - host.scrollTop) >= 1) host.scrollTop = top;
    }
    return Boolean(anchor);
  }

  get height() {
    return this.below.offsetTop - this.blocks[0].node.offsetTop;
  }

  // The range of blocks that the screen needs now, or null if it has them.
  needed() {
    const { scrollTop, clientHeight, scrollHeight } = this.host;
    const [first, last] = this.range;
    if (!clientHeight || !this.blocks.length || this.blocks.length === this.count) return null;
    const [top, bottom] = [this.blocks[0].node.offsetTop, this.below.offsetTop];
    if (scrollTop > bottom || scrollTop + clientHeight < top) {
      const share = scrollTop / (scrollHeight - clientHeight);
      const number = Math.round(share * (this.count - 1));
      return { blocks: [number - 1, number + Math.ceil(clientHeight / this.estimate)], share };
    }
    const margin = clientHeight / 2;
    const up = first > 0 && scrollTop - margin < top;
    const down = last < this.count - 1 && scrollTop + clientHeight + margin > bottom;
    if (!up && !down) return null;
    const isNear = ({ node }) =>
      node.offsetTop + node.offsetHeight > scrollTop - 2 * margin && node.offsetTop < scrollTop + clientHeight + 2 * margin;
    const near = this.blocks.filter(isNear);
    return { blocks: [near[0].number - up, near.at(-1).number + down] };
  }

  // After a jump, stand in the new blocks at the place that the scrollbar was dragged to.
  land(share) {
    const { host } = this;
    const top = this.blocks[0].node.offsetTop;
    const wanted = share * (host.scrollHeight - host.clientHeight);
    const inside = Math.max(Math.min(wanted, top + this.height - host.clientHeight), top);
    host.scrollTop = share === 0 || share > 0.9999 ? wanted : inside;
  }
}
