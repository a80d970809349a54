import { byId, takeFiles } from "./page.js";

takeFiles("hand-ins/", byId("state").dataset);
byId("links").onchange = (event) => document.body.classList.toggle("links", event.target.checked);
