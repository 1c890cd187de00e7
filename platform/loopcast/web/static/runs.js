// Keeps the list of runs current while the page is visible.

import { getElement } from "./shared.js";

const REFRESH_INTERVAL_MS = 3000;

async function refreshRuns() {
  const response = await fetch("runs");
  if (!response.ok) throw new Error(`status ${response.status}`);
  const latest = new DOMParser().parseFromString(await response.text(), "text/html").getElementById("runs");
  if (!latest.isEqualNode(getElement("runs"))) getElement("runs").replaceWith(latest);
}

while (true) {
  await new Promise((resolve) => setTimeout(resolve, REFRESH_INTERVAL_MS));
  if (document.hidden) continue;
  try {
    await refreshRuns();
    getElement("stale").hidden = true;
  } catch {
    getElement("stale").hidden = false;
  }
}
