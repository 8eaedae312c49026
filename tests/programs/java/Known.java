import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.Random;
import java.util.function.LongUnaryOperator;

/**
 * Runs known call chains. Usage: Known SCENARIO MILLISECONDS [LIBRARY].
 * It warms up, prints "ready", waits for a line, works, and prints the CPU time of heavy() and light().
 */
public class Known {
    static final ThreadMXBean threads = ManagementFactory.getThreadMXBean();
    static final Random random = new Random(1);
    static final Shape[] shapes = {new Circle(), new Square(), new Line()};
    static final long[] source = new long[512], target = new long[512];
    static final LongUnaryOperator lambda = value -> spin(value, 20);
    static final RuntimeException failure = new RuntimeException();
    static long heavyTime, lightTime;
    static volatile Object kept;
    static volatile long result;

    static long spin(long value, int rounds) {
        for (int i = 0; i < rounds; i++) value = value * value + (value >>> 7) + i; // line: spin
        return value;
    }

    static long heavy(long value) {
        return spin(value, 3000); // line: heavy
    }

    static long light(long value) {
        return spin(value, 1000);
    }

    static long shares(long value) {
        int calls = 100 + random.nextInt(100);
        long start = threads.getCurrentThreadCpuTime();
        for (int i = 0; i < calls; i++) value = heavy(value); // line: shares
        long middle = threads.getCurrentThreadCpuTime();
        for (int i = 0; i < calls; i++) value = light(value);
        heavyTime += middle - start;
        lightTime += threads.getCurrentThreadCpuTime() - middle;
        return value;
    }

    interface Shape {
        long area(long value);
    }

    static class Circle implements Shape {
        public long area(long value) {
            return round(value) + 1;
        }
    }

    static class Square implements Shape {
        public long area(long value) {
            return many(value, 1, 2, 3, 4, 5, 6, 7, 8) + 2;
        }
    }

    static class Line implements Shape {
        public long area(long value) {
            return value + 3;
        }
    }

    static long round(long value) {
        return value * 3;
    }

    static long many(long a, long b, long c, long d, long e, long f, long g, long h, long i) {
        return a + b + c + d + e + f + g + h + i;
    }

    /** Spends most of its time in prologues, epilogues, adapters and dispatch stubs. */
    static long calls(long value) {
        for (int i = 0; i < 3000; i++) value = shapes[i % 3].area(value);
        return value;
    }

    static long copy(long value) {
        System.arraycopy(source, 0, target, (int) value & 7, 500);
        return value + 1;
    }

    static long sine(long value) {
        return value + (long) (100 * Math.sin(value & 1023) + Math.log(2 + (value & 255)));
    }

    static long allocate(long value) {
        kept = new int[2][(int) value & 63];
        return value + 1;
    }

    static synchronized long locked(long value) {
        return lambda.applyAsLong(value);
    }

    /** Goes through intrinsics, into the VM, and through a lambda. */
    static long stubs(long value) {
        for (int i = 0; i < 200; i++) value = locked(allocate(sine(copy(value))));
        return value;
    }

    static long thrower(long value) {
        if ((value & 1) == 1) throw failure;
        return value;
    }

    static long passer(long value) {
        return thrower(value) + 1;
    }

    /** Throws through a frame that has no handler. */
    static long catcher(long value) {
        for (int i = 0; i < 40; i++) {
            try {
                value += passer(i);
            } catch (RuntimeException caught) {
                value++;
            }
        }
        return value;
    }

    static native long outward(long value);

    static long callback(long value) {
        return spin(value, 200);
    }

    static long jni(long value) {
        for (int i = 0; i < 100; i++) value = outward(value);
        return value;
    }

    static long descend(long value, int depth) {
        return depth == 0 ? spin(value, 100000) : descend(value, depth - 1) + 1;
    }

    /** Unlike descend(), it leaves its outer frames alone until the time is up. */
    static long stay(long value, int depth, long end) {
        if (depth > 0) return stay(value, depth - 1, end) + 1;
        while (System.nanoTime() < end) value = spin(value, 100000);
        return value;
    }

    static long work(String scenario, long milliseconds) {
        long value = 1;
        for (long end = System.nanoTime() + milliseconds * 1000000; System.nanoTime() < end; ) {
            if (scenario.equals("shares")) value = shares(value);
            else if (scenario.equals("deep")) value = descend(value, 2000);
            else if (scenario.equals("steady")) value = stay(value, 2000, end);
            else if (scenario.equals("calls")) value = calls(value);
            else value = catcher(jni(stubs(calls(value))));
        }
        return value;
    }

    static void warmUp(String scenario) {
        for (int i = 0; i < 10; i++) result = work(scenario, 20);
        heavyTime = lightTime = 0;
    }

    public static void main(String[] arguments) throws IOException {
        if (arguments.length > 2) System.load(arguments[2]);
        warmUp(arguments[0]);
        System.out.println("ready");
        System.in.read();
        result = work(arguments[0], Long.parseLong(arguments[1]));
        System.out.println(heavyTime);
        System.out.println(lightTime);
    }
}
