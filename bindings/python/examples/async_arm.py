"""An operator homes and steers an arm over UDP, then freezes. The arm stops by itself."""

import asyncio

import freshwire
from freshwire import Command, Stale, State, teleop


async def operate(ticket: freshwire.Ticket) -> None:
    async with await freshwire.connect_async(ticket, path="network") as arm:
        call = await arm.command_async("home", timeout=30)
        print("the arm says:", (await call).decode())
        band = teleop.Deadband(0.1, refresh=0.05)
        for step in range(30):
            if speed := band.offer([step / 100, 0, 0]):
                arm.set("speed", teleop.encode(speed), lifetime=0.2)
            await asyncio.sleep(0.01)
        await asyncio.Event().wait()


async def obey(operator: freshwire.Channel) -> None:
    async for message in operator:
        match message:
            case Command(b"home"):
                await message.reply_async("homed")
            case State("speed", data):
                print(f"moving at {teleop.decode(data)[0]:.2f} m/s")
            case Stale("speed"):
                print("stopped: no fresh speed")
                return


async def main() -> None:
    async with freshwire.Listener("example-arm", network="127.0.0.1:0") as listener:
        operator = asyncio.create_task(operate(listener.ticket))
        await obey(await listener.accept_async())
        operator.cancel()


if __name__ == "__main__":
    asyncio.run(main())
