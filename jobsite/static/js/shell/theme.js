// The one script that is no module: a module would run after the first paint, and a dark page would flash white.
(() => {
  const root = document.documentElement;
  const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.bsTheme = localStorage.getItem("theme") ?? preferred;

  document.addEventListener("click", (event) => {
    if (!event.target.closest("[data-switch-theme]")) return;
    root.dataset.bsTheme = root.dataset.bsTheme === "dark" ? "light" : "dark";
    localStorage.setItem("theme", root.dataset.bsTheme);
    document.dispatchEvent(new Event("themechange"));
  });
})();
