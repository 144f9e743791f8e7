// Makes each input with `data-options` a searchable list of that datalist, by value or by label.
// Any other text may be typed too. A browser's own list would hide all that differ from the value.
"use strict";

for (const input of document.querySelectorAll("input[data-options]")) {
  const list = Object.assign(document.createElement("ul"), {
    id: `${input.id}-choices`,
    className: "choices",
    role: "listbox",
    hidden: true,
    ariaLabel: input.labels[0].textContent,
    tabIndex: -1,
  });
  input.after(list);
  Object.assign(input, { role: "combobox", ariaAutoComplete: "list", ariaExpanded: "false" });
  input.setAttribute("aria-controls", list.id);
  let shown = [];
  let active = -1;

  const show = (options) => {
    shown = options;
    active = -1;
    list.replaceChildren(
      ...options.map(({ value, text }, index) => {
        const item = Object.assign(document.createElement("li"), { id: `${list.id}-${index}`, role: "option" });
        item.append(text);
        if (text !== value) item.append(Object.assign(document.createElement("small"), { textContent: value }));
        return item;
      }),
    );
    list.hidden = !options.length;
    input.ariaExpanded = String(!list.hidden);
    input.removeAttribute("aria-activedescendant");
  };

  const search = (typed) => {
    const options = [...document.getElementById(input.dataset.options).querySelectorAll("option")];
    const has = ({ value, text }) => `${value} ${text}`.toLowerCase().includes(typed.toLowerCase());
    show(options.filter((option) => !option.disabled && has(option)));
  };

  const choose = (option) => {
    input.value = option.value;
    input.dispatchEvent(new Event("input", { bubbles: true }));
    show([]);
  };

  input.addEventListener("click", () => search(""));
  input.addEventListener("focus", () => search(""));
  input.addEventListener("input", () => search(input.value));
  input.addEventListener("blur", () => show([]));
  input.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.isComposing) return;
    if (event.key === "Escape") show([]);
    if (event.key === "Enter" && active >= 0) choose(shown[active]);
    if (!step) return;
    event.preventDefault();
    if (list.hidden) search("");
    if (!shown.length) return;
    active = (active < 0 && step < 0 ? shown.length - 1 : active + step + shown.length) % shown.length;
    for (const [index, item] of [...list.children].entries()) item.ariaSelected = String(index === active);
    input.setAttribute("aria-activedescendant", list.children[active].id);
    list.children[active].scrollIntoView({ block: "nearest" });
  });
  list.addEventListener("mousedown", (event) => {
    event.preventDefault();
    const item = event.target.closest("li");
    if (item) choose(shown[[...list.children].indexOf(item)]);
  });
}
