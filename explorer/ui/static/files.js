// Files to the server's session.

import * as store from "./store.js";

const FIRST_SLICE = 16_000_000;
// By batch, the uploads of which only the start was sent.
const sliced = new Map();

async function send(path, body) {
  return fetch(store.address(path), { method: "POST", body, headers: { "x-session": store.link.session } });
}

function take(answer) {
  if (answer.refused) throw new Error(answer.refused);
  store.link.session = answer.session;
}

// With `headerOnly`, the files are a tokenizer's. The server says which of them it needs, and a GGUF file is cut short:
// its tokenizer is at the start, and the server asks if it needs more.
export async function upload(chosen, say, slice = FIRST_SLICE) {
  const batch = [...crypto.getRandomValues(new Uint32Array(3))].map((number) => number.toString(36)).join("");
  const wanted = chosen.headerOnly ? await needed(chosen.files) : null;
  for (const [file, name] of wanted?.files ?? chosen.files.map((file) => [file, file.name])) {
    const cut = wanted && file.size > slice && (await file.slice(0, 4).text()) === "GGUF";
    if (cut) sliced.set(batch, [chosen, slice * 4]);
    const body = cut ? file.slice(0, slice) : file;
    take(await store.post("room", { session: store.link.session, size: body.size, text: chosen.isText }));
    if (body.size > 5_000_000) say(`Sending ${name}…`);
    take(await (await send(`upload?${new URLSearchParams({ batch, name })}`, body)).json());
  }
  store.act([...JSON.parse(chosen.call), batch, ...(wanted ? [wanted.folder] : [])]);
}

async function needed(files) {
  const byPath = new Map(files.map((file) => [file.webkitRelativePath || file.name, file]));
  const sizes = Object.fromEntries([...byPath].map(([path, file]) => [path, file.size]));
  const { refused, send, folder } = await store.post("needed", { sizes });
  if (refused) throw new Error(refused);
  return { folder, files: Object.entries(send).map(([path, name]) => [byPath.get(path), name]) };
}

export async function sendMore(batch, say) {
  const [chosen, slice] = sliced.get(batch) ?? [];
  if (sliced.delete(batch)) await upload(chosen, say, slice);
}
