// CodeMirror, as Gradio bundles it. Gradio has no API for that, so this reads it from a hidden gr.Code.
// All that depends on Gradio's internals is here; pyproject.toml pins the version, and the browser tests check it.

function sourceView() {
  return new Promise((resolve) => {
    const look = () => {
      const view = document.querySelector("#codemirror-source .cm-content")?.cmTile?.root?.view;
      if (view) resolve(view);
      else setTimeout(look, 15);
    };
    look();
  });
}

export const codemirror = sourceView().then((view) => {
  const EditorView = view.constructor;
  const EditorState = view.state.constructor;
  const setup = view.state.config.base.find((extension) => Array.isArray(extension) && extension.length > 8);
  const [specialCharacters, history] = setup;
  const keymap = setup.at(-1);
  // Enter would indent, and the first Backspace pairs brackets. The text must be what was typed.
  const alters = ({ key }, index) => key?.endsWith("Enter") || (key === "Backspace" && index === 0);
  const newline = (editor) => {
    editor.dispatch(editor.state.replaceSelection("\n"), { scrollIntoView: true, userEvent: "input" });
    return true;
  };
  const keys = [{ key: "Enter", run: newline, shift: newline }, ...keymap.value.filter((...key) => !alters(...key))];
  const extensions = [
    specialCharacters,
    history,
    keymap.facet.of(keys),
    // Without this, CRLF becomes LF and the count changes.
    EditorState.lineSeparator.of("\n"),
    EditorView.lineWrapping,
    EditorView.perLineTextDirection.of(true),
  ];
  return { EditorView, extensions };
});
