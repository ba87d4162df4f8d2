// Every string becomes a text node, so markup in a trajectory is shown and never parsed.
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...present(children));
  return made;
}

export function fill(id, ...children) {
  document.getElementById(id).replaceChildren(...present(children));
}

function present(children) {
  return children.flat(Infinity).filter(Boolean);
}
