// The part of the plan that stands still: rooms, walls and doors, seen from above.

import { doorwayOf, STAIRS_RADIUS, stairsIn } from "./walk.js";

/** @import { Room, WorldMap } from "../freshwire.js" */

/** A place `[x, z]` is at the pixel `[left + scale * x, top + scale * z]`.
 * @typedef {{scale: number, left: number, top: number}} Camera */

export const FONT = "Inter, system-ui, sans-serif";
const SHADES = {
  here: { floor: "#17434a", wall: "#5fa9ad", label: "#8fdcd2" },
  seen: { floor: "#143139", wall: "#5fa9ad", label: "#6aa9ac" },
  unseen: { floor: "#0b1219", wall: "#2a3a4a", label: "#55697c" },
};
const WALL_PIXELS = 2;

/** Whether a room is on the storey of this height. @param {Room} room @param {number} height */
export function isOnStorey({ min, max }, height) {
  return min[1] <= height && height <= max[1];
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Camera} camera
 * @param {WorldMap} map
 * @param {number} here The member's room.
 * @param {number} height
 */
export function drawFloor(pen, { scale, left, top }, map, here, height) {
  /** @param {number} room */
  const shadeOf = (room) =>
    SHADES[room === here ? "here" : map.sees(here, room) ? "seen" : "unseen"];
  /** @param {number} x @param {number} z */
  const pixel = (x, z) => [Math.round(left + scale * x), Math.round(top + scale * z)];
  const rooms = [...map.rooms.entries()]
    .filter(([, room]) => isOnStorey(room, height))
    .map(([index, { name, min, max }]) => {
      const [[x, y], [right, bottom]] = [pixel(min[0], min[2]), pixel(max[0], max[2])];
      return { name, shade: shadeOf(index), x, y, wide: right - x, deep: bottom - y };
    })
    // A wall is lit if either side is.
    .sort((a, b) => Number(a.shade !== SHADES.unseen) - Number(b.shade !== SHADES.unseen));

  for (const { shade, x, y, wide, deep } of rooms) {
    pen.fillStyle = shade.floor;
    pen.fillRect(x, y, wide, deep);
  }
  pen.lineWidth = WALL_PIXELS;
  for (const { shade, x, y, wide, deep } of rooms) {
    pen.strokeStyle = shade.wall;
    pen.strokeRect(x, y, wide, deep);
  }

  for (const door of map.doors) {
    const doorway = doorwayOf(map, door);
    for (const index of door.between.filter((room) => isOnStorey(map.rooms[room], height))) {
      const room = map.rooms[index];
      if (doorway) {
        // Each room paints its side of the wall over, and more, for screens with part pixels.
        const { across, wall, from, to } = doorway;
        const side = room.min[across] === wall ? -0.5 : -WALL_PIXELS;
        const thickness = WALL_PIXELS + 0.5;
        const [x, y] = across === 0 ? pixel(wall, from) : pixel(from, wall);
        const [x2, y2] = across === 0 ? pixel(wall, to) : pixel(to, wall);
        pen.fillStyle = shadeOf(index).floor;
        if (across === 0) pen.fillRect(x + side, y + 1, thickness, y2 - y - 2);
        else pen.fillRect(x + 1, y + side, x2 - x - 2, thickness);
      } else {
        const [x, , z] = stairsIn(room, door);
        pen.strokeStyle = shadeOf(index).wall;
        pen.beginPath();
        pen.arc(left + scale * x, top + scale * z, scale * STAIRS_RADIUS, 0, 2 * Math.PI);
        pen.stroke();
      }
    }
  }

  pen.save();
  Object.assign(pen, { font: `600 10px ${FONT}`, letterSpacing: "0.8px", textBaseline: "top" });
  for (const { name, shade, x, y, wide, deep } of rooms) {
    const label = name.toUpperCase();
    const length = pen.measureText(label).width + 18;
    pen.fillStyle = shade.label;
    if (length <= wide && deep > 22) {
      pen.fillText(label, x + 9, y + 9);
    } else if (length <= deep && wide > 22) {
      pen.rotate(Math.PI / 2);
      pen.fillText(label, y + 9, 9 - x - wide);
      pen.rotate(-Math.PI / 2);
    }
  }
  pen.restore();
}
