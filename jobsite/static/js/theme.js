// Runs before the first paint, so that a dark page never flashes white.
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
