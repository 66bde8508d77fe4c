// The server renders every page. This adds the drop zone, the tree's viewport and the cells.

import { showCells } from "./cells.js";

function acceptDrops(form) {
  const input = form.elements.file;
  const progress = document.getElementById("progress");
  const limit = Number(form.dataset.limit);

  function send() {
    const [file, ...more] = input.files;
    if (!file) return;
    const refusal =
      (more.length && "Drop one file at a time, or an archive of them.") ||
      (file.size > limit && `${file.name} is over ${limit / 2 ** 20} MiB. Use crystalkin match for it.`);
    progress.className = refusal ? "error" : "";
    progress.textContent = refusal || `Checking ${file.name}…`;
    if (!refusal) form.submit();
  }

  input.addEventListener("change", send);
  for (const name of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(name, (event) => {
      event.preventDefault();
      form.classList.toggle("over", name === "dragover");
    });
  }
  document.addEventListener("drop", (event) => {
    input.files = event.dataTransfer.files;
    send();
  });
  // After the back button, choosing the same file again must count as a change.
  window.addEventListener("pageshow", () => {
    input.value = progress.textContent = progress.className = "";
  });
}

function frameTree(frame) {
  const button = document.getElementById("fit");
  const drawing = frame.querySelector("svg");
  const tooWide = frame.scrollWidth / frame.clientWidth;

  function fit(fitted) {
    button.ariaPressed = frame.classList.toggle("fitted", fitted);
    const box = frame.querySelector(".query")?.getBoundingClientRect();
    const view = frame.getBoundingClientRect();
    if (box) {
      frame.scrollBy(box.x + box.width / 2 - view.x - view.width / 2, box.y + box.height / 2 - view.y - view.height / 2);
    }
  }

  button.hidden = tooWide <= 1;
  button.addEventListener("click", () => fit(!frame.classList.contains("fitted")));
  drawing.style.maxWidth = `${1.3 * drawing.clientWidth}px`;
  fit(tooWide < 1.5); // Any smaller, and the labels could not be read.
}

document.querySelectorAll("#upload").forEach(acceptDrops);
document.querySelectorAll("#tree").forEach(frameTree);
showCells([...document.querySelectorAll(".cell canvas")]);
