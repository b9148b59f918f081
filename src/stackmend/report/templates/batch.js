const filter = document.getElementById("filter");
const builds = [...document.querySelectorAll(".build")];

function applyFilter() {
  const wanted = filter.value.trim().toLowerCase();
  const isGroup = builds.some((build) => build.classList[1] === wanted); // "repaired" is not to find "unrepaired"
  for (const build of builds) {
    const text = build.firstElementChild.textContent.toLowerCase();
    build.hidden = isGroup ? build.classList[1] !== wanted : !text.includes(wanted);
  }
  document.getElementById("no-match").hidden = builds.some((build) => !build.hidden);
}

// A log opens at the line that was linked to; else at its first evidence; else at its end.
function position(log) {
  const line = log.querySelector(":target") ?? log.querySelector(".marked");
  log.scrollTop = line ? line.offsetTop - log.clientHeight / 2 : log.scrollHeight;
}

function reveal() {
  const target = document.getElementById(decodeURIComponent(location.hash.slice(1)));
  if (!target) return;
  filter.value = "";
  applyFilter();
  for (let box = target.closest("details"); box; box = box.parentElement.closest("details")) box.open = true;
  const log = target.closest(".log");
  if (log) position(log);
  (log ?? target).scrollIntoView({ block: log ? "center" : "start" });
}

filter.hidden = false;
filter.addEventListener("input", applyFilter);
for (const log of document.querySelectorAll(".log")) {
  log.parentElement.addEventListener("toggle", () => position(log));
}
// Following the link that is already in the address bar fires no hashchange.
addEventListener("click", (event) => event.target.closest("a[href^='#']") && setTimeout(reveal));
addEventListener("hashchange", reveal);
addEventListener("load", reveal);
