// Gradio runs this with `element` and `props` for each panel.
import(new URL("explorer/static/main.js", document.baseURI).href).then((main) => main.mount(element, props.value));
