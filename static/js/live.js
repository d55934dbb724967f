// hx-swap="morph" changes only what differs from the last reply. Elements that stay keep their
// clicks, focus, selection and scrolling, which replacing them would lose.
(() => {
  const READERS_OWN = ["open", "disabled"];

  const isLike = (old, next) => old.nodeName === next.nodeName && old.id === next.id && kindOf(old) === kindOf(next);
  // A form that leads elsewhere, or a button that says something else, must not take a click meant for the old one.
  const kindOf = (node) => (node.nodeName === "FORM" ? node.getAttribute("action") : node.nodeName === "BUTTON" ? node.value : "");

  function morph(old, next) {
    if (old.nodeType !== Node.ELEMENT_NODE) {
      if (next.data.startsWith(old.data)) old.appendData(next.data.slice(old.data.length));
      else old.data = next.data;
    } else if (old.dataset?.figure) {
      // charts.js has filled it, and draws it again if its figure changes.
    } else if (!old.isEqualNode(next)) {
      for (const name of new Set([...old.getAttributeNames(), ...next.getAttributeNames()])) {
        const value = next.getAttribute(name);
        if (READERS_OWN.includes(name) || value === old.getAttribute(name)) continue;
        if (value === null) old.removeAttribute(name);
        else old.setAttribute(name, value);
      }
      morphChildren(old, next);
    }
  }

  function morphChildren(old, next) {
    const left = [...old.childNodes];
    const wanted = [...next.childNodes];
    for (const [index, child] of wanted.entries()) {
      // Only an element is looked for further on, and never past one that is still wanted.
      let at = left.findIndex((each) => isLike(each, child));
      const isKept = (each) => each.nodeType === Node.ELEMENT_NODE && (child.nodeType !== Node.ELEMENT_NODE || (each.id && wanted.slice(index).some((later) => later.id === each.id)));
      if (left.slice(0, Math.max(at, 0)).some(isKept)) at = -1;
      if (at < 0) {
        old.insertBefore(child, left[0] ?? null);
      } else {
        for (const gone of left.splice(0, at)) remove(gone);
        morph(left.shift(), child);
      }
    }
    left.forEach(remove);
  }

  function remove(node) {
    for (const chart of node.querySelectorAll?.(".js-plotly-plot") ?? []) Plotly.purge(chart); // it listens to the window
    node.remove();
  }

  htmx.defineExtension("morph", {
    handleSwap(style, target, fragment) {
      if (style !== "morph") return false;
      const next = fragment.querySelector(`#${target.id}`);
      if (next) morph(target, next);
      else target.removeAttribute("hx-trigger");
      return [target];
    },
  });

  const isPolling = (element) => element.getAttribute("hx-trigger")?.startsWith("every");
  const isRedirected = ({ xhr, requestConfig }) => xhr.responseURL && new URL(xhr.responseURL).pathname !== new URL(requestConfig.path, location).pathname;

  // What can no longer be followed must not pass for the present.
  document.addEventListener("htmx:afterRequest", ({ detail }) => {
    if (!isPolling(detail.requestConfig.elt)) return;
    const hasLostAccess = isRedirected(detail) || [401, 403, 404].includes(detail.xhr.status);
    if (hasLostAccess) location.replace(location.pathname + location.search); // which says why
    else document.getElementById("stale").hidden = detail.xhr.status === 200;
  });

  // Text that changes cannot stay selected, and a log's tail moves, so the page then holds still.
  document.addEventListener("htmx:beforeSwap", (event) => {
    const live = event.detail.target;
    const selection = window.getSelection();
    const selecting = !selection.isCollapsed && live.contains(selection.anchorNode);
    if (isRedirected(event.detail) || selecting || live.querySelector(".log-frame")?.scrollTop < -4) event.detail.shouldSwap = false;
  });
})();
