// Not a module, so that it runs before the page is drawn in the wrong theme.
if (localStorage.getItem("downpour-theme")) {
  document.documentElement.dataset.theme = localStorage.getItem("downpour-theme");
}
