"""Talk to the page's routes as its script does, with no browser."""

import secrets
import time

import httpx2

from explorer.ui.framework.edits import apply_edit
from explorer.ui.framework.page import action_name


def find(node, test):
    """The elements of a tree whose attributes pass `test`."""
    if isinstance(node, str):
        return []
    return [node] * bool(test(node[1])) + [found for child in node[2] for found in find(child, test)]


def words(node):
    return node if isinstance(node, str) else " ".join(map(words, node[2]))


class Typist:
    def __init__(self, url, client=None):
        self.url = url + "explorer/"
        self.client = client or httpx2.Client(timeout=60, trust_env=False)
        self.session, self.version, self.fields, self.answer = None, None, {}, {}

    def send(self, *actions, tab="explore", edits=None, **fields):
        """One exchange, repeated while the server asks for that. An action is `[function, *arguments]`."""
        self._exchange(actions, tab, edits, fields)
        while self.answer.get("poll"):
            time.sleep(0.05)
            self._exchange((), tab, None, {})
        return self

    def _exchange(self, actions, tab, edits, fields):
        actions = [[action_name(name) if callable(name) else name, *arguments] for name, *arguments in actions]
        self.fields |= fields
        for name, (start, end, inserted) in (edits or {}).items():
            self.fields[name] = self.fields[name][:start] + inserted + self.fields[name][end:]
        changes = (
            {"version": self.version, "set": fields, "edits": edits or {}} if self.version else {"set": self.fields}
        )
        request = {"session": self.session, "tab": tab, "actions": actions, "views": self._views(), **changes}
        self.answer = self.client.post(self.url + "update", json=request).json()
        self.session, self.version = self.answer.get("session", self.session), self.answer.get("version")
        self.fields |= self.answer.get("set", {})
        for name, edit in self.answer.get("edits", {}).items():
            self.fields[name] = apply_edit(self.fields[name], *edit)
        if self.answer.get("resend"):
            self._exchange(actions, tab, None, {})

    def _views(self):
        shown = [node[1]["props"] for node in self.elements(lambda given: given.get("widget") == "tokens")]
        return {
            view["name"]: {
                "blocks": [view["blocks"][0]["number"], view["blocks"][-1]["number"]],
                "held": [block["key"] for block in view["blocks"]],
                "reveal": view["reveal"],
            }
            for view in shown
        }

    def upload(self, *files):
        """The batch's name, or the refusal."""
        batch = secrets.token_hex(8)
        for file in files:
            query, headers = {"batch": batch, "name": file.name}, {"x-session": self.session or ""}
            answer = self.client.post(
                self.url + "upload", params=query, headers=headers, content=file.read_bytes()
            ).json()
            if "refused" in answer:
                return answer["refused"]
            self.session = answer["session"]
        return batch

    def elements(self, test):
        return [
            found
            for panel in self.answer.get("trees", {}).values()
            for tree in panel.values()
            for found in find(tree, test)
        ]

    @property
    def count(self):
        (element,) = self.elements(lambda given: given.get("id") == "token-count")
        return int(words(element).replace(",", ""))

    @property
    def errors(self):
        said = [self.answer.get("refused"), self.answer.get("error")]
        shown = self.elements(lambda given: given.get("role") == "alert")
        return " ".join(filter(None, [*said, *map(words, shown)]))
