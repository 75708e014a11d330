// Line icons, each one path on a grid of 20.

import { svg } from "./dom.js";

const RING = "M10 2.5a7.5 7.5 0 1 0 0 15a7.5 7.5 0 1 0 0-15";

export const ICONS = {
  overview: "M2 10.5h3.5l2.5-6.5l4 12l2.5-5.5H18",
  deposits: "M10 3v9M6.5 8.5L10 12l3.5-3.5M3 12.5V17h14v-4.5",
  review: "M10 2.5l6 2v5c0 4-2.5 6.5-6 8c-3.5-1.5-6-4-6-8v-5zM7.5 10l2 2l3-4",
  delivery: "M17.5 2.5l-15 6l6 3l3 6zM8.5 11.5l4-4",
  rescans: "M16.5 10a6.5 6.5 0 1 1-2-4.7L16.5 7M16.5 3v4h-4",
  reconciliation: "M3 4.5h14V17H3zM3 8h14M7 2.5v3M13 2.5v3M7.5 12.5l2 1.7l3-3.4",
  sweeps: "M2.5 7.5L10 3l7.5 4.5zM5 10v4.5M10 10v4.5M15 10v4.5M2.5 17h15",
  transfers: "M3 6.5h13M13 3.5l3 3l-3 3M17 13.5H4M7 10.5l-3 3l3 3",
  acts: "M4.5 2.5h11v15h-11zM7.5 6.5h5M7.5 10h5M7.5 13.5h3",
  search: "M9 3.5a5.5 5.5 0 1 0 0 11a5.5 5.5 0 1 0 0-11M13 13l4 4",
  theme: "M16.5 12A7 7 0 1 1 8 3.5a6 6 0 0 0 8.5 8.5z",
  leave: "M8 3H3.5v14H8M8.5 10H17M14 7l3 3l-3 3",
  menu: "M3 5.5h14M3 10h14M3 14.5h14",
  previous: "M12 5l-5 5l5 5",
  next: "M8 5l5 5l-5 5",
  good: `${RING}M6.7 10.2l2.3 2.3l4.3-4.7`,
  warn: "M10 3l8 13.5H2zM10 8.5v3.3M10 14.1v.1",
  bad: `${RING}M7.5 7.5l5 5M12.5 7.5l-5 5`,
  info: `${RING}M10 6v4l2.7 1.7`,
  calm: `${RING}M7 10h6`,
};

/** @param {keyof typeof ICONS} name */
export function icon(name) {
  return svg("svg", { class: "icon", viewBox: "0 0 20 20", "aria-hidden": "true" }, svg("path", { d: ICONS[name] }));
}
