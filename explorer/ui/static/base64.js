// A JSON string that ends in long base64, such as an image, is drawn as its start and its length.

const BASE64 = /(?<=[",][\w+/-]{16})[\w+/-]{1000}[\w+/-]*={0,2}(?=")/g;

export function foldedBase64({ EditorView, Decoration, WidgetType }) {
  class Folded extends WidgetType {
    constructor(length) {
      super();
      this.length = length;
    }

    eq(other) {
      return other.length === this.length;
    }

    toDOM() {
      const textContent = `… ${this.length.toLocaleString("en")} more characters of base64`;
      return Object.assign(document.createElement("span"), { className: "folded", textContent });
    }
  }

  const byDoc = new WeakMap();
  const fold = ({ 0: { length }, index }) => Decoration.replace({ widget: new Folded(length) }).range(index, index + length);
  const folds = ({ doc }) => {
    if (!byDoc.has(doc)) byDoc.set(doc, Decoration.set([...doc.toString().matchAll(BASE64)].map(fold)));
    return byDoc.get(doc);
  };
  return [EditorView.decorations.compute(["doc"], folds), EditorView.atomicRanges.of((view) => folds(view.state))];
}
