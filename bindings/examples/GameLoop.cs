// A game loop in C#, through P/Invoke alone. Each tick takes all that has arrived in one call, and
// allocates nothing. The client and the server share this process, to keep the example short.

using System;
using System.Runtime.InteropServices;

static unsafe class Freshwire {
    const string Library = "freshwire";
    public const int Ok = 0, TimedOut = 1;
    public const uint State = 1, Event = 4;

    public struct Key { public byte* Name; public UIntPtr NameLength; public ulong Number; }

    public struct Message {
        public UIntPtr Size;
        public uint Kind, Lane;
        public byte* Data;
        public UIntPtr Length;
        public Key Key;
        public long AgeNs, RemainingNs;
        public ulong Replaced, Subscriber;
        public IntPtr Command, Reader;
        public uint CloseReason, Priority;
    }

    [DllImport(Library)] public static extern int freshwire_listener_bind(
        string name, void* options, out IntPtr listener);
    [DllImport(Library)] public static extern int freshwire_listener_accept(
        IntPtr listener, out IntPtr channel, long timeoutNs);
    [DllImport(Library)] public static extern int freshwire_channel_connect(
        string target, void* options, out IntPtr channel);
    [DllImport(Library)] public static extern int freshwire_set(
        IntPtr channel, Key key, void* data, UIntPtr length, void* options);
    [DllImport(Library)] public static extern int freshwire_send(
        IntPtr channel, void* data, UIntPtr length, void* options, long timeoutNs);
    [DllImport(Library)] public static extern int freshwire_recv_batch(
        IntPtr channel, Message* messages, UIntPtr capacity, out UIntPtr count, long timeoutNs);
    [DllImport(Library)] public static extern int freshwire_free(IntPtr handle);
    [DllImport(Library)] public static extern int freshwire_shutdown();
    [DllImport(Library)] static extern IntPtr freshwire_last_error();

    public static void Check(int status) {
        if (status != Ok) throw new Exception(Marshal.PtrToStringAnsi(freshwire_last_error()));
    }
}

static unsafe class GameLoop {
    const int Players = 3, Ticks = 60, StepsPerTick = 10, BatchSize = 64;
    const long Patience = 5000000000; // nanoseconds
    static readonly UIntPtr IntBytes = (UIntPtr)sizeof(int);
    static readonly int[] positions = new int[Players];
    static int values, shots;

    // The server moves every player ten times a tick. Half way through every tenth, one shoots.
    static void Simulate(IntPtr client, int tick) {
        for (int step = 0; step < StepsPerTick; step++) {
            int x = tick * StepsPerTick + step;
            for (ulong player = 0; player < Players; player++) {
                var key = new Freshwire.Key { Number = player };
                Freshwire.Check(Freshwire.freshwire_set(client, key, &x, IntBytes, null));
            }
            if (tick % 10 == 0 && step == StepsPerTick / 2) {
                Freshwire.Check(Freshwire.freshwire_send(client, &x, IntBytes, null, 0));
            }
        }
    }

    // What an engine calls once a frame. The messages' bytes are lent until the next receive.
    static void Update(IntPtr server) {
        Freshwire.Message* batch = stackalloc Freshwire.Message[BatchSize];
        batch[0].Size = (UIntPtr)sizeof(Freshwire.Message);
        UIntPtr count;
        int status =
            Freshwire.freshwire_recv_batch(server, batch, (UIntPtr)BatchSize, out count, 0);
        if (status == Freshwire.TimedOut) return;
        Freshwire.Check(status);

        for (Freshwire.Message* message = batch; message < batch + (int)count; message++) {
            if (message->Length != IntBytes) continue;
            int x = Marshal.ReadInt32((IntPtr)message->Data);
            if (message->Kind == Freshwire.State) {
                positions[message->Key.Number] = x;
                values++;
            } else if (message->Kind == Freshwire.Event) {
                if (positions[0] != x) throw new Exception("a shot must see the aim of its moment");
                shots++;
            }
        }
    }

    static int Main() {
        IntPtr listener, client, server;
        Freshwire.Check(Freshwire.freshwire_listener_bind("example-game", null, out listener));
        Freshwire.Check(Freshwire.freshwire_channel_connect("example-game", null, out server));
        Freshwire.Check(Freshwire.freshwire_listener_accept(listener, out client, Patience));
        for (int tick = 0; tick < Ticks; tick++) {
            Simulate(client, tick);
            Update(server);
            System.Threading.Thread.Sleep(16);
        }
        foreach (var handle in new[] { server, client, listener }) Freshwire.freshwire_free(handle);
        Freshwire.freshwire_shutdown(); // before an editor unloads the library

        int sent = Players * Ticks * StepsPerTick;
        Console.WriteLine($"{shots} shots, and {values} positions in place of {sent}");
        return shots == Ticks / 10 && positions[0] == Ticks * StepsPerTick - 1 ? 0 : 1;
    }
}
