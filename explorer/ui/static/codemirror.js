// CodeMirror, as Gradio bundles it. Gradio has no API for that, so this reads it from a hidden gr.Code.
// Each part is found by what it does, and the promise is rejected if one is missing.

const PATIENCE_MS = 60_000;

function required(part, name) {
  if (!part) throw new Error(`This Gradio's editor has no ${name}. Install the version that pyproject.toml names.`);
  return part;
}

async function sourceView() {
  let waited = 0;
  const find = () => document.querySelector("#codemirror-source .cm-content");
  for (; !find() && waited < PATIENCE_MS; waited += 15) await new Promise((resolve) => setTimeout(resolve, 15));
  return required(find()?.cmTile?.root?.view, "view");
}

export const codemirror = sourceView().then((source) => {
  const EditorView = source.constructor;
  const EditorState = source.state.constructor;
  const base = required(source.state.config?.base, "list of extensions");
  const setup = required(base.find((extension) => Array.isArray(extension) && extension.length > 8), "basic setup");
  const [specialCharacters, history] = setup;
  const keymap = setup.at(-1);
  required(keymap.value?.some(({ key }) => key === "Mod-z"), "keymap");

  const tryOut = (extensions, inspect) => {
    const view = new EditorView({ doc: "\0", extensions });
    const found = inspect(view);
    view.destroy();
    return found;
  };
  const hasGutter = (view) => view.dom.querySelector(".cm-lineNumbers");
  const lineNumbers = base.find((extension) => extension.length === 3 && tryOut(extension, hasGutter));
  // The picture of a control character is a decoration with a widget, which leads to both classes.
  const firstDecoration = (view) => view.state.facet(EditorView.decorations)[0]?.(view).iter().value;
  const picture = required(tryOut(specialCharacters, firstDecoration), "decorations");

  // Enter would indent, and the first Backspace pairs brackets. The text must be what was typed.
  // Moving or copying a line would separate a CR from its LF.
  const alters = ({ key }, index) => /(Enter|Alt-ArrowUp|Alt-ArrowDown)$/.test(key) || (key === "Backspace" && index === 0);
  return {
    EditorView,
    EditorState,
    Decoration: Object.getPrototypeOf(picture.constructor),
    WidgetType: Object.getPrototypeOf(picture.widget.constructor),
    keymap: keymap.facet,
    keys: keymap.value.filter((...key) => !alters(...key)),
    lineNumbers: required(lineNumbers, "line numbers"),
    specialCharacters,
    history,
  };
});
