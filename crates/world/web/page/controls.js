// The arrow keys, and a held pointer.

import { find } from "./dom.js";

/** @import { Position } from "../freshwire.js" */
/** @import { Plan } from "./plan.js" */

const ARROWS = ["ArrowLeft", "ArrowRight", "ArrowUp", "ArrowDown"];
const ARRIVED_METRES = 0.5;

export class Controls {
  #plan;
  /** @type {Set<string>} */
  #held = new Set();
  /** @type {[number, number] | undefined} */
  #pointer;

  /** @param {HTMLCanvasElement} canvas @param {Plan} plan */
  constructor(canvas, plan) {
    this.#plan = plan;
    addEventListener("keydown", (event) => this.#press(event));
    addEventListener("keyup", ({ key }) => this.#held.delete(key));
    addEventListener("blur", () => this.#held.clear());
    canvas.onpointerdown = ({ pointerId, offsetX, offsetY }) => {
      canvas.setPointerCapture(pointerId);
      this.#pointer = [offsetX, offsetY];
    };
    canvas.onpointermove = ({ offsetX, offsetY }) => {
      this.#pointer &&= [offsetX, offsetY];
    };
    canvas.onlostpointercapture = () => {
      this.#pointer = undefined;
    };
  }

  /** The way to walk, as `[east, south]` of any length. @param {Position} from */
  heading(from) {
    if (this.#pointer) {
      const [x, z] = this.#plan.placeAt(...this.#pointer);
      const way = [x - from[0], z - from[2]];
      return Math.hypot(...way) > ARRIVED_METRES ? way : [0, 0];
    }
    const [left, right, up, down] = ARROWS.map((key) => Number(this.#held.has(key)));
    return [right - left, down - up];
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const { key, target, altKey, ctrlKey, metaKey } = event;
    if (target instanceof HTMLElement && target.closest("form")) {
      if (key === "Escape") target.blur();
    } else if (key === "Enter") {
      event.preventDefault();
      find("line", HTMLElement).focus();
    } else if (ARROWS.includes(key) && !(altKey || ctrlKey || metaKey)) {
      event.preventDefault();
      this.#held.add(key);
    }
  }
}
