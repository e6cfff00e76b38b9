// The live floor plan.

import { colourOf, isBot } from "./dom.js";
import { drawFloor, FONT, isOnStorey } from "./floor.js";
import { clamp } from "./walk.js";

/** @import { Member, Position, WorldMap, WorldObject } from "../freshwire.js" */
/** @import { Camera } from "./floor.js" */

/**
 * Where something is drawn. Its tail follows slowly, and so shows its speed and direction.
 *
 * @typedef {{x: number, z: number, tailX: number, tailZ: number, colour: string}} Marker
 */

const MARGIN_PIXELS = 26;
/** In pixels a metre. A plan that would be smaller scrolls with the avatar. */
const MIN_SCALE = 7;
const MAX_SCALE = 40;
const GLIDE_SECONDS = 0.04;
const TAIL_SECONDS = 0.5;
/** Further than this is a jump, which is not smoothed. */
const JUMP_METRES = 8;
const MAX_LABELS = 60;
const SPEECH_MS = 6000;
const SPEECH_CHARACTERS = 42;

export class Plan {
  #canvas;
  #pen;
  /** @type {Map<string, Marker>} */
  #markers = new Map();
  /** @type {Map<string, {text: string, until: number}>} */
  #speech = new Map();
  /** @type {Camera} */
  #camera = { scale: 1, left: 0, top: 0 };

  /** @param {HTMLCanvasElement} canvas */
  constructor(canvas) {
    this.#canvas = canvas;
    this.#pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  }

  /** Shows words above a member for a while. @param {string} name @param {string} words */
  say(name, words) {
    const start = [...words.slice(0, 2 * SPEECH_CHARACTERS)].slice(0, SPEECH_CHARACTERS).join("");
    const text = start.length < words.length ? `${start}…` : words;
    const id = `@${name}`;
    if (this.#markers.has(id)) this.#speech.set(id, { text, until: performance.now() + SPEECH_MS });
  }

  /** The `[x, z]` at a pixel of the canvas. @param {number} x @param {number} y */
  placeAt(x, y) {
    const { scale, left, top } = this.#camera;
    return [(x - left) / scale, (y - top) / scale];
  }

  /**
   * @param {Member} member
   * @param {Position} position Its avatar's, which is drawn with no delay.
   * @param {WorldObject[]} everyone What an observer sees.
   * @param {number} seconds Since the last frame.
   */
  draw(member, position, everyone, seconds) {
    const [{ map }, me] = [member, `@${member.name}`];
    const here = member.object(me)?.room ?? 0;
    this.#prepare(map, position);
    drawFloor(this.#pen, this.#camera, map, here, position[1]);

    /** @param {WorldObject} object */
    const isShown = ({ room }) => room in map.rooms && isOnStorey(map.rooms[room], position[1]);
    const seen = member.visible().filter(isShown);
    const unseen = everyone.filter((object) => isShown(object) && !member.object(object.id));
    const before = this.#markers;
    this.#markers = new Map();
    /** @param {string} id @param {Position} target */
    const follow = (id, target) => {
      const marker = glide(before.get(id), id, target, id === me ? 1 : 0, seconds);
      this.#markers.set(id, marker);
      return marker;
    };
    for (const { id, position } of unseen) this.#dot(follow(id, position), 3, "#4d6275", true);
    for (const { id, position, isAvatar } of seen) {
      const marker = follow(id, position);
      this.#dot(marker, isBot(id) ? 4.5 : 6.5, marker.colour, isAvatar);
    }
    const own = follow(me, position);
    this.#dot({ ...own, tailX: own.x, tailZ: own.z }, 15, "#ffffff24", true);
    this.#dot(own, 7, "#fff", true);
    const named = seen.map(({ id }) => id).filter((id) => !isBot(id));
    this.#label([me, ...named.slice(0, MAX_LABELS)]);
    this.#speak();
  }

  /** Sizes and clears the canvas, and aims the camera. @param {WorldMap} map @param {Position} at */
  #prepare(map, at) {
    const canvas = this.#canvas;
    const size = [canvas.clientWidth, canvas.clientHeight];
    const [width, height] = size.map((pixels) => Math.round(pixels * devicePixelRatio));
    if (canvas.width !== width || canvas.height !== height)
      Object.assign(canvas, { width, height });
    this.#pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    this.#pen.clearRect(0, 0, size[0], size[1]);

    const rooms = map.rooms.filter((room) => isOnStorey(room, at[1]));
    const spans = [0, 2].map((axis, side) => ({
      low: Math.min(...rooms.map((room) => room.min[axis])),
      high: Math.max(...rooms.map((room) => room.max[axis])),
      pixels: size[side] - 2 * MARGIN_PIXELS,
      focus: at[axis],
    }));
    const fit = Math.min(...spans.map(({ low, high, pixels }) => pixels / (high - low)));
    const scale = clamp(fit, MIN_SCALE, MAX_SCALE);
    const [left, top] = spans.map(({ low, high, pixels, focus }) => {
      const half = Math.min(pixels / scale, high - low) / 2;
      return MARGIN_PIXELS + pixels / 2 - scale * clamp(focus, low + half, high - half);
    });
    this.#camera = { scale, left, top };
  }

  /** @param {number} x @param {number} z @returns {[number, number]} */
  #pixel(x, z) {
    const { scale, left, top } = this.#camera;
    return [left + scale * x, top + scale * z];
  }

  /** @param {Marker} marker @param {number} radius @param {string} colour @param {boolean} isRound */
  #dot(marker, radius, colour, isRound) {
    const pen = this.#pen;
    const [x, y] = this.#pixel(marker.x, marker.z);
    const [tailX, tailY] = this.#pixel(marker.tailX, marker.tailZ);
    const heading = Math.atan2(y - tailY, x - tailX);
    pen.fillStyle = colour;
    if (Math.hypot(x - tailX, y - tailY) > radius) {
      pen.globalAlpha = 0.3;
      pen.beginPath();
      pen.arc(x, y, radius, heading - Math.PI / 2, heading + Math.PI / 2);
      pen.lineTo(tailX, tailY);
      pen.fill();
      pen.globalAlpha = 1;
    }
    pen.beginPath();
    pen.roundRect(x - radius, y - radius, 2 * radius, 2 * radius, isRound ? radius : 2);
    pen.fill();
  }

  /** Names as many as fit without touching. @param {string[]} ids */
  #label(ids) {
    const pen = this.#pen;
    /** @type {{x: number, y: number, half: number}[]} */
    const taken = [];
    pen.save();
    Object.assign(pen, { textAlign: "center", textBaseline: "top" });
    Object.assign(pen, { strokeStyle: "#123038", lineWidth: 5, lineJoin: "round" });
    for (const [index, id] of ids.entries()) {
      const marker = /** @type {Marker} */ (this.#markers.get(id));
      const [x, y] = this.#pixel(marker.x, marker.z);
      const name = id.replace(/^@/, "").slice(0, 24);
      pen.font = index === 0 ? `650 13px ${FONT}` : `600 12px ${FONT}`;
      const half = pen.measureText(name).width / 2 + 2;
      if (taken.some((it) => Math.abs(it.x - x) < it.half + half && Math.abs(it.y - y) < 20))
        continue;
      taken.push({ x, y, half });
      pen.strokeText(name, x, y + (index === 0 ? 18 : 11));
      pen.fillStyle = index === 0 ? "#fff" : marker.colour;
      pen.fillText(name, x, y + (index === 0 ? 18 : 11));
    }
    pen.restore();
  }

  #speak() {
    const pen = this.#pen;
    pen.font = `500 12px ${FONT}`;
    for (const [id, { text, until }] of this.#speech) {
      const marker = this.#markers.get(id);
      if (!marker || performance.now() > until) {
        this.#speech.delete(id);
        continue;
      }
      const [x, y] = this.#pixel(marker.x, marker.z);
      const width = pen.measureText(text).width + 20;
      const left = clamp(x - width / 2, 4, this.#canvas.clientWidth - width - 4);
      pen.fillStyle = "#eef5fa";
      pen.beginPath();
      pen.roundRect(left, y - 42, width, 26, 8);
      pen.moveTo(x + 5, y - 16);
      pen.lineTo(x, y - 10);
      pen.lineTo(x - 5, y - 16);
      pen.fill();
      pen.fillStyle = "#0f1720";
      pen.fillText(text, left + 10, y - 25);
    }
  }
}

/**
 * @param {Marker | undefined} marker
 * @param {string} id
 * @param {Position} target
 * @param {number} least The share of the way that it goes at least.
 * @param {number} seconds
 * @returns {Marker}
 */
function glide(marker, id, [x, , z], least, seconds) {
  if (!marker || Math.hypot(x - marker.x, z - marker.z) > JUMP_METRES) {
    return { x, z, tailX: x, tailZ: z, colour: colourOf(id.replace(/^@/, "")) };
  }
  const head = Math.max(least, 1 - Math.exp(-seconds / GLIDE_SECONDS));
  const tail = 1 - Math.exp(-seconds / TAIL_SECONDS);
  marker.x += (x - marker.x) * head;
  marker.z += (z - marker.z) * head;
  marker.tailX += (marker.x - marker.tailX) * tail;
  marker.tailZ += (marker.z - marker.tailZ) * tail;
  return marker;
}
