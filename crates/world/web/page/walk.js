// Walls, doorways, and an avatar that keeps to them. The hub checks only that it is in a room.

/** @import { Door, Position, Room, WorldMap } from "../freshwire.js" */

/**
 * A gap in a wall. The wall runs `along` one axis, and stands at `wall` on the other.
 *
 * @typedef {{along: number, across: number, wall: number, from: number, to: number}} Doorway
 */

const [X, Y, Z] = [0, 1, 2];
const RADIUS = 0.45;
const METRES_PER_SECOND = 9;
const MAX_STEP = 0.2;
const DOOR_WIDTH = 2.6;
/** A shared wall up to this long is all doorway, as where corridors meet. */
const OPEN_WIDTH = 4;
/** Who walks into a wall this near to a doorway is guided to it. */
const GUIDANCE = 1.2;
export const STAIRS_RADIUS = 0.9;

/**
 * None if the two rooms share no wall. Such a door is a flight of stairs.
 *
 * @param {WorldMap} map
 * @param {Door} door
 * @returns {Doorway | undefined}
 */
export function doorwayOf(map, { between, position }) {
  const [a, b] = between.map((room) => map.rooms[room]);
  const low = a.min.map((min, axis) => Math.max(min, b.min[axis]));
  const high = a.max.map((max, axis) => Math.min(max, b.max[axis]));
  const [along, across] = low[X] === high[X] ? [Z, X] : [X, Z];
  const length = high[along] - low[along];
  if (low[across] !== high[across] || length <= 2 * RADIUS || low[Y] >= high[Y]) return undefined;
  const half = (length <= OPEN_WIDTH ? length : DOOR_WIDTH) / 2;
  const middle = clamp(position[along], low[along] + half, high[along] - half);
  return { along, across, wall: low[across], from: middle - half, to: middle + half };
}

/** Where stairs begin in a room. @param {Room} room @param {Door} door */
export function stairsIn(room, door) {
  return inside(room, door.position);
}

export class Walker {
  #map;
  #room;
  /** Stairs are taken on stepping onto them, and not on arriving by them. */
  #isOnStairs = true;

  /** @param {WorldMap} map @param {number} room @param {Position} position */
  constructor(map, room, position) {
    this.#map = map;
    this.#room = room;
    /** @type {Position} */
    this.position = this.#canStand(position) ? position : inside(map.rooms[room], position);
  }

  /** Returns whether it has moved. @param {number} east @param {number} south @param {number} seconds */
  walk(east, south, seconds) {
    const before = this.position;
    const length = Math.hypot(east, south);
    for (let left = length && METRES_PER_SECOND * seconds; left > 0; left -= MAX_STEP) {
      const step = Math.min(left, MAX_STEP) / length;
      if (east && !this.#step(X, east * step) && !south) this.#guide(X, east * step);
      if (south && !this.#step(Z, south * step) && !east) this.#guide(Z, south * step);
      this.#takeStairs();
    }
    return this.position !== before;
  }

  /** @param {number} axis @param {number} distance */
  #step(axis, distance) {
    const next = mapAxes((each) => this.position[each] + (each === axis ? distance : 0));
    if (!this.#canStand(next)) return false;
    const { rooms } = this.#map;
    const near = [this.#room, ...this.#doors().map(({ beyond }) => beyond)];
    this.#room = near.find((room) => isWithin(rooms[room], next, 0)) ?? this.#room;
    const { min, max } = rooms[this.#room];
    this.position = [next[X], clamp(next[Y], min[Y], max[Y]), next[Z]];
    return true;
  }

  /** @param {number} axis @param {number} distance */
  #guide(axis, distance) {
    for (const { doorway } of this.#doors()) {
      if (doorway?.across !== axis) continue;
      const { along, wall, from, to } = doorway;
      const [ahead, aside] = [wall - this.position[axis], (from + to) / 2 - this.position[along]];
      const isFacing = ahead * distance > 0 && Math.abs(ahead) < RADIUS + MAX_STEP;
      if (isFacing && Math.abs(aside) < (to - from) / 2 + GUIDANCE) {
        this.#step(along, Math.sign(aside) * Math.abs(distance));
      }
    }
  }

  #takeStairs() {
    const { rooms } = this.#map;
    const stairs = this.#doors().find(({ door, doorway }) => {
      const [x, , z] = stairsIn(rooms[this.#room], door);
      return !doorway && Math.hypot(x - this.position[X], z - this.position[Z]) < STAIRS_RADIUS;
    });
    if (stairs && !this.#isOnStairs) {
      [this.#room, this.position] = [stairs.beyond, stairsIn(rooms[stairs.beyond], stairs.door)];
    }
    this.#isOnStairs = stairs !== undefined;
  }

  /** @param {Position} position */
  #canStand(position) {
    /** @param {Doorway} doorway */
    const isIn = ({ along, across, wall, from, to }) =>
      Math.abs(position[across] - wall) <= RADIUS + MAX_STEP &&
      position[along] === clamp(position[along], from + RADIUS, to - RADIUS);
    return (
      isWithin(this.#map.rooms[this.#room], position, RADIUS) ||
      this.#doors().some(({ doorway }) => doorway && isIn(doorway))
    );
  }

  #doors() {
    const own = this.#map.doors.filter((door) => door.between.includes(this.#room));
    return own.map((door) => ({
      door,
      doorway: doorwayOf(this.#map, door),
      beyond: door.between[door.between[0] === this.#room ? 1 : 0],
    }));
  }
}

/** The nearest place that is clear of a room's walls. @param {Room} room @param {Position} position */
function inside({ min, max }, position) {
  return mapAxes((axis) => {
    const margin = Math.min(RADIUS, (max[axis] - min[axis]) / 2);
    return clamp(position[axis], min[axis] + margin, max[axis] - margin);
  });
}

/** @param {Room} room @param {Position} position @param {number} margin */
function isWithin({ min, max }, position, margin) {
  return [X, Z].every((a) => min[a] + margin <= position[a] && position[a] <= max[a] - margin);
}

/** @param {(axis: number) => number} part @returns {Position} */
function mapAxes(part) {
  return [part(X), part(Y), part(Z)];
}

/** @param {number} value @param {number} low @param {number} high */
export function clamp(value, low, high) {
  return Math.min(Math.max(value, low), high);
}
