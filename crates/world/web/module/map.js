/** `[x, y, z]`, where `y` is up. @typedef {readonly [number, number, number]} Position */
/** A position, or the name of a room. @typedef {Position | string} Place */
/** @typedef {Readonly<{name: string, min: Position, max: Position, spawns: Position[]}>} Room */
/** @typedef {Readonly<{between: [number, number], position: Position}>} Door */

/** Rooms joined by doors. A room's index in `rooms` is its number everywhere. */
export class WorldMap {
  /** @type {Map<number, Set<number>>} */
  #views = new Map();

  /** @param {readonly Room[]} rooms @param {readonly Door[]} doors @param {number} reach */
  constructor(rooms, doors, reach) {
    /** @readonly */
    this.rooms = rooms;
    /** @readonly */
    this.doors = doors;
    /** Through how many doors one sees. @readonly */
    this.reach = reach;
  }

  /** @param {string} name */
  roomNamed(name) {
    return found(this.rooms.findIndex((room) => room.name === name));
  }

  /** The first room that holds `position`. @param {Position} position */
  roomAt(position) {
    /** @param {Room} room */
    const holds = ({ min, max }) =>
      [0, 1, 2].every((axis) => min[axis] <= position[axis] && position[axis] <= max[axis]);
    return found(this.rooms.findIndex(holds));
  }

  /** Whether a member in the room `from` sees the room `to`. @param {number} from @param {number} to */
  sees(from, to) {
    const view = this.#views.get(from) ?? this.#withinReach(from);
    this.#views.set(from, view);
    return view.has(to);
  }

  /** @param {number} start */
  #withinReach(start) {
    const seen = new Set([start]);
    for (let step = 0; step < this.reach; step++) {
      const open = this.doors.filter(({ between: [a, b] }) => seen.has(a) !== seen.has(b));
      if (open.length === 0) break;
      for (const room of open.flatMap((door) => door.between)) seen.add(room);
    }
    return seen;
  }
}

/** @param {number} index */
function found(index) {
  return index < 0 ? undefined : index;
}
