// CodeMirror over a plain textarea, which is still what the form submits.
import {
  basicSetup, EditorView, HighlightStyle, indentUnit, indentWithTab, keymap, python, syntaxHighlighting, tags,
} from "../vendor/codemirror/codemirror.js";

const THEME = EditorView.theme({
  "&": { maxHeight: "70vh", color: "var(--text)", background: "var(--surface)" },
  "&.cm-focused": { outline: "2px solid var(--accent)", outlineOffset: "-1px" },
  ".cm-scroller": { fontFamily: "var(--mono)", fontSize: "0.8125rem", lineHeight: "1.55" },
  ".cm-content, .cm-gutter": { minHeight: "220px" },
  ".cm-gutters, .cm-panels, .cm-tooltip": { border: "0", background: "var(--sunken)", color: "var(--muted)" },
  ".cm-activeLine, .cm-activeLineGutter": { background: "color-mix(in srgb, var(--accent) 7%, transparent)" },
  ".cm-cursor": { borderLeftColor: "var(--text)" },
  ".cm-selectionBackground, &.cm-focused > .cm-scroller > .cm-selectionLayer .cm-selectionBackground": {
    background: "color-mix(in srgb, var(--accent) 25%, transparent)",
  },
  ".cm-textfield, .cm-button": { background: "var(--surface)", color: "var(--text)" },
});

const COLOURS = HighlightStyle.define([
  { tag: tags.keyword, color: "var(--chief)" },
  { tag: [tags.string, tags.special(tags.string)], color: "var(--ok)" },
  { tag: [tags.number, tags.bool, tags.null], color: "var(--ps)" },
  { tag: [tags.function(tags.definition(tags.variableName)), tags.className, tags.meta], color: "var(--worker)" },
  { tag: tags.comment, color: "var(--muted)", fontStyle: "italic" },
]);

const holder = document.querySelector("[data-editor]");
const textarea = holder.querySelector("textarea");
const { form } = textarea;

function save() {
  form.requestSubmit();
  return true;
}

function open() {
  // In a shadow root, CodeMirror's styles are constructed style sheets, which the policy allows.
  const root = holder.appendChild(document.createElement("div")).attachShadow({ mode: "open" });
  const label = textarea.labels[0];
  label.hidden = textarea.hidden = true;
  return new EditorView({
    root,
    parent: root,
    doc: textarea.value,
    extensions: [
      keymap.of([{ key: "Mod-s", run: save }, indentWithTab]),
      basicSetup,
      holder.dataset.editor.endsWith(".py") ? python() : [],
      indentUnit.of(textarea.value.match(/:\n+(\t| +)/)?.[1] ?? "    "),
      syntaxHighlighting(COLOURS),
      THEME,
      EditorView.contentAttributes.of({ "aria-label": label.textContent, tabindex: "0" }),
      EditorView.updateListener.of(({ docChanged, state }) => {
        if (docChanged) textarea.value = state.doc.toString();
      }),
    ],
  });
}

function goToLine(view) {
  const number = Number(location.hash.match(/^#L(\d+)$/)?.[1]);
  if (!(number >= 1 && number <= view.state.doc.lines)) return;
  const { from } = view.state.doc.line(number);
  view.dispatch({ selection: { anchor: from }, effects: EditorView.scrollIntoView(from, { y: "center" }) });
  view.focus();
}

const view = open();
let saving = false;
goToLine(view);
addEventListener("hashchange", () => goToLine(view));
form.addEventListener("submit", () => (saving = true));
addEventListener("beforeunload", (event) => {
  if (!saving && textarea.value !== textarea.defaultValue) event.preventDefault();
});
