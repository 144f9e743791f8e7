// Validates the import form again after each edit, and fills in what follows from a choice.
"use strict";

(() => {
  const form = document.getElementById("import");
  const checker = document.getElementById("checker");
  const commit = document.getElementById("commit");
  const field = (name) => form.querySelector(`[name="${CSS.escape(name)}"]`);
  const listed = (list, value) =>
    [...form.querySelectorAll(`#options-${list} option`)].find((option) => option.value === value);
  let isEditedSinceRequest = false;
  let pause;

  function fillIn(input) {
    if (input.name === "version") {
      input.closest(".slot").querySelector("input").value = input.selectedOptions[0].dataset.hash;
    }
    const device = input.name === "inference.device" && listed("device", input.value)?.dataset;
    if (device?.platform) {
      field("inference.platform").value = device.platform;
      field("inference.sdk").value = device.sdk;
      field("inference.sdk_version").value = device.sdkVersion;
    }
    const dataset = input.name === "dataset_key" && listed("dataset", input.value);
    if (dataset) field("name").value = dataset.text;
    if (input.hasAttribute("data-column") && input.value !== "reference") {
      for (const other of form.querySelectorAll("[data-column]")) {
        if (other !== input && other.value === input.value) other.value = "";
      }
    }
  }

  function edit(input) {
    fillIn(input);
    htmx.trigger(checker, "edited");
  }

  form.addEventListener("input", ({ target }) => {
    if (target.closest("#picker")) return;
    isEditedSinceRequest = true;
    commit.disabled = false;
    form.classList.add("edited");
    // A change to these means reading every row again, so it waits until typing ends or pauses.
    if (target.hasAttribute("data-rereads")) {
      clearTimeout(pause);
      pause = setTimeout(() => isEditedSinceRequest && edit(target), 1000);
    } else {
      edit(target);
    }
  });
  for (const ended of ["change", "focusout"]) {
    form.addEventListener(ended, ({ target }) => {
      if (target.hasAttribute("data-rereads") && isEditedSinceRequest) edit(target);
    });
  }

  form.addEventListener("focusin", ({ target }) => {
    if (target.name !== "inference.sdk") return;
    const platform = field("inference.platform").value;
    for (const sdk of form.querySelectorAll("#options-sdk option")) {
      sdk.disabled = Boolean(platform) && sdk.dataset.platform !== platform;
    }
  });

  form.addEventListener("click", ({ target }) => {
    let input;
    if (target.hasAttribute("data-allow-blank")) {
      input = Object.assign(field("allow_blank"), { checked: true });
    } else if (target.dataset.useVersion) {
      const selects = [...form.querySelectorAll("[name=version]")];
      input = selects.find((select) => select.selectedOptions[0].dataset.key === target.dataset.key);
      if (input) input.value = target.dataset.useVersion;
    }
    input?.dispatchEvent(new Event("input", { bubbles: true }));
  });

  function showVerdict() {
    const { status, address } = document.getElementById("report").dataset;
    // Each validation is a report with an address of its own, so a reload loses no edit.
    if (status !== "draft") history.replaceState(null, "", address);
    commit.disabled = status === "invalid";
    for (const input of form.querySelectorAll("[aria-invalid]")) input.ariaInvalid = null;
    for (const fault of form.querySelectorAll("#report [data-field]")) {
      const input = field(fault.dataset.field.startsWith("datasets") ? "version" : fault.dataset.field);
      if (input) input.ariaInvalid = "true";
      const folded = input?.closest("details");
      if (folded) folded.open = true;
    }
  }

  checker.addEventListener("htmx:beforeRequest", () => (isEditedSinceRequest = false));
  // The reply to an older state of the form would undo what has been chosen since.
  checker.addEventListener("htmx:beforeSwap", ({ detail }) => {
    if (isEditedSinceRequest) detail.shouldSwap = false;
  });
  // Replacing the preview would close a list that is open in it, so only a new one does.
  let shownMapping;
  document.addEventListener("htmx:oobBeforeSwap", ({ detail }) => {
    if (detail.target.id !== "mapping") return;
    const received = detail.fragment.querySelector("#mapping").innerHTML;
    detail.shouldSwap = received !== shownMapping;
    shownMapping = received;
  });
  checker.addEventListener("htmx:afterSwap", () => {
    form.classList.remove("edited");
    showVerdict();
    document.getElementById("picker")?.dispatchEvent(new Event("change"));
  });
  showVerdict();
})();
