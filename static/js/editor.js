// CodeMirror over a plain textarea, which is still what the form submits.
import {
  basicSetup, EditorView, HighlightStyle, indentUnit, indentWithTab, keymap, python, syntaxHighlighting, tags,
} from "../vendor/codemirror/codemirror.js";
import { ask, NO_ANSWER, whyNot } from "./refusals.js";
import { NotSent, renewToken } from "./session.js";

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
// An edit is kept in the tab until it is saved, so that it outlasts a reload or a trip to sign in.
const { draft: draftKey, unsaved } = holder.dataset;

function keepDraft() {
  try {
    sessionStorage.setItem(draftKey, JSON.stringify({ text: textarea.value, action: form.action }));
  } catch {
    // The storage is full or forbidden. Leaving the page still asks first.
  }
}

function restoreDraft() {
  const draft = JSON.parse(sessionStorage.getItem(draftKey));
  const versionIn = (address) => new URL(address).searchParams.get("version");
  if (!draft || unsaved || draft.text === textarea.value) return;
  if (![null, versionIn(draft.action)].includes(versionIn(location.href))) return;
  // It is saved against the version that it was typed in, so that a conflict is still noticed.
  textarea.value = draft.text;
  form.action = draft.action;
  document.getElementById("restored").hidden = false;
}

function leave(go) {
  leaving = true;
  go();
}

async function send(submitter) {
  await renewToken();
  const request = { method: "POST", body: new FormData(form, submitter), headers: { Accept: "application/json" } };
  const response = await ask(form.action, request);
  // The page that explains a refusal has the text in it.
  if (response?.status === 422) return leave(() => form.submit());
  if (!response?.ok) throw new NotSent(whyNot(response));
  const { next } = await response.json();
  sessionStorage.removeItem(draftKey);
  leave(() => location.assign(next));
}

async function submitted(event) {
  event.preventDefault();
  if (form.ariaBusy === "true") return;
  const problem = document.getElementById("not-saved");
  [form.ariaBusy, problem.textContent] = ["true", ""];
  try {
    await send(event.submitter);
  } catch (error) {
    problem.textContent = `Not saved, but your edit is still here. ${error instanceof NotSent ? error.message : NO_ANSWER}`;
    form.ariaBusy = "false";
  }
}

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
        if (!docChanged) return;
        textarea.value = state.doc.toString();
        keepDraft();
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

restoreDraft();
const view = open();
let leaving = false;
goToLine(view);
addEventListener("hashchange", () => goToLine(view));
addEventListener("pageshow", () => ([leaving, form.ariaBusy] = [false, "false"]));
form.addEventListener("submit", submitted);
document.addEventListener("click", ({ target }) => {
  if (!target.closest("[data-discard]")) return;
  sessionStorage.removeItem(draftKey);
  leaving = true;
});
addEventListener("beforeunload", (event) => {
  if (!leaving && (unsaved || textarea.value !== textarea.defaultValue)) event.preventDefault();
});
