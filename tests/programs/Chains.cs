// Runs known chains of calls: its own compiled code, and the framework's precompiled code calling back into it.
// It prints "ready", waits for a line, and prints the CPU time of each part in microseconds.
// With the argument "replaced" it runs only Replaced(). With "late" it first makes many stubs, after the line.
using System;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

static class Chains
{
    const int ThreadClock = 3;

    struct Time
    {
        public long seconds, nanoseconds;
    }

    [DllImport("libc")]
    static extern int clock_gettime(int clock, out Time time);

    static long Now()
    {
        clock_gettime(ThreadClock, out Time time);
        return time.seconds * 1_000_000 + time.nanoseconds / 1000;
    }

    // Optimized, this sets up no frame.
    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization)]
    static uint Step(uint value) => value * value / (value | 7) * 31 / (value | 3) + 1;

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization)]
    static uint Spin(int steps)
    {
        uint value = 1;
        for (int i = 0; i < steps; i++)
            value = Step(value);
        return value;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static uint Compiled() => Spin(200_000) + 1;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static bool Callback(string item) => Spin(200_000) == 0 && item != "";

    // Array.FindIndex() is called too seldom to be compiled again.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Precompiled(int count) => Array.FindIndex(new string[count], Callback) + 1;

    interface IStep
    {
        uint Next(uint value);
    }

    class Add : IStep
    {
        public uint Next(uint value) => value + 1;
    }

    class Double : IStep
    {
        public uint Next(uint value) => value * 2;
    }

    // The loop goes on in optimized code while the method runs, and its calls go through the runtime's stubs.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static uint Replaced()
    {
        IStep[] steps = { new Add(), new Double() };
        uint value = 0;
        for (int i = 0; i < 60_000_000; i++)
            value = steps[i & 1].Next(value) + Tiny(value);
        return value;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static uint Tiny(uint value) => value >> 3;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static uint CallsReplaced() => Replaced() + 1;

    // Each method that is prepared gets a stub, and these fill several blocks.
    static void ReserveStubs()
    {
        foreach (Type type in typeof(object).Assembly.GetExportedTypes())
            foreach (var method in type.GetMethods())
                if (!method.ContainsGenericParameters && !method.IsAbstract && method.DeclaringType == type)
                    method.MethodHandle.GetFunctionPointer();
    }

    static void Main(string[] arguments)
    {
        if (arguments is ["replaced"])
        {
            CallsReplaced();
            return;
        }
        Compiled();
        Now();
        Console.WriteLine("ready");
        Console.ReadLine();
        if (arguments is ["late"])
            ReserveStubs();
        long start = Now();
        for (int i = 0; i < 200; i++)
            Compiled();
        long middle = Now();
        Precompiled(400);
        Console.WriteLine($"{middle - start} {Now() - middle}");
    }
}
