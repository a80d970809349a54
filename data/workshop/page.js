// What the seat's page and the teacher's share. Their texts come from the server, translated.
export const byId = (id) => document.getElementById(id);
const lost = document.body.dataset.lost;
let shown, notices;

export function tell(text) {
  byId("notice").textContent = text;
}

export function untell(text) {
  if (byId("notice").textContent === text) tell("");
}

// Gives the server's complaint, or nothing.
export async function send(method, address, body) {
  try {
    const response = await fetch(address, { method, body });
    return response.ok ? "" : await response.text();
  } catch {
    return lost;
  }
}

export async function refresh() {
  try {
    const state = await (await fetch("state")).json();
    if (state.html !== shown) byId("state").innerHTML = shown = state.html;
    untell(lost);
    if (state.notice && state.notices > notices) tell(state.notice);
    notices = state.notices;
  } catch {
    tell(lost);
  }
}

export function takeFiles(folder, { sending, sent = "" }) {
  async function upload(files) {
    const problems = [];
    tell(sending);
    for (const file of files) {
      const problem = await send("PUT", folder + encodeURIComponent(file.name), file);
      if (problem) problems.push(`${file.name}: ${problem}`);
    }
    byId("files").value = "";
    tell(problems.join(" ") || sent);
    refresh();
  }
  byId("bring").onclick = () => byId("files").click();
  byId("files").onchange = (event) => upload([...event.target.files]);
  ondragover = (event) => event.preventDefault();
  ondrop = (event) => {
    event.preventDefault();
    upload([...event.dataTransfer.files]);
  };
}

byId("notice").onclick = () => tell("");
(async function poll() {
  await refresh();
  setTimeout(poll, 1500);
})();
