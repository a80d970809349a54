import RFB from "../novnc/core/rfb.js";
import { byId, refresh, send, takeFiles, tell, untell } from "./page.js";

// A lesson needs this much room. In a smaller tab the picture is scaled down.
const WIDTH = 1280;
const HEIGHT = 660;
const screen = byId("screen");
let viewer;

function fit() {
  const isSmall = screen.clientWidth < WIDTH || screen.clientHeight < HEIGHT;
  viewer.resizeSession = !isSmall;
  viewer.scaleViewport = isSmall;
}

function connect() {
  viewer = new RFB(screen, new URL("screen", location).href.replace(/^http/, "ws"));
  viewer.qualityLevel = 9;
  viewer.addEventListener("connect", () => untell(screen.dataset.starting));
  viewer.addEventListener("disconnect", () => setTimeout(connect, 1500));
  fit();
}

tell(screen.dataset.starting);
connect();
onresize = fit;
takeFiles("files/", screen.dataset);
byId("name").onchange = async (event) => tell(await send("PUT", "name", event.target.value));
byId("state").onclick = async ({ target }) => {
  if (!target.value || !confirm(byId("state").dataset.ask)) return;
  tell(await send("DELETE", target.value));
  refresh();
};
