import java.io.InputStream;
import java.util.function.LongUnaryOperator;

/** Code and stacks that change under the recorder. Usage: Changes unload|deoptimise|virtual. */
public class Changes {
    static volatile long result;

    /** These two have one shape, so that each takes the other's memory. */
    public static class Left implements LongUnaryOperator {
        public long applyAsLong(long value) {
            for (int i = 0; i < 1000; i++) value = value * value + i;
            return value;
        }
    }

    public static class Rite implements LongUnaryOperator {
        public long applyAsLong(long value) {
            for (int i = 0; i < 1000; i++) value = value * value + i;
            return value;
        }
    }

    static class Loader extends ClassLoader {
        LongUnaryOperator load(String name) throws Exception {
            try (InputStream file = Changes.class.getResourceAsStream(name + ".class")) {
                byte[] bytes = file.readAllBytes();
                return (LongUnaryOperator) defineClass(name, bytes, 0, bytes.length).getConstructor().newInstance();
            }
        }
    }

    static void run(String name) throws Exception {
        LongUnaryOperator operator = new Loader().load(name);
        for (long end = System.nanoTime() + 60000000; System.nanoTime() < end; ) result = operator.applyAsLong(result);
    }

    static void left() throws Exception {
        run("Changes$Left");
    }

    static void rite() throws Exception {
        run("Changes$Rite");
    }

    static void unload() throws Exception {
        for (int i = 0; i < 16; i++) {
            if (i % 2 == 0) left();
            else rite();
            System.gc();
        }
    }

    static class Base {
        int size() {
            return 1;
        }
    }

    static class Late extends Base {
        int size() {
            return 2;
        }
    }

    static Base base = new Base();

    /** Loading Late invalidates the compiled caller, which has assumed that size() has no override. */
    static void invalidate(boolean now) throws Exception {
        if (!now) return;
        Class.forName("Changes$Late");
        afterwards();
    }

    static void afterwards() {
        for (long end = System.nanoTime() + 400000000; System.nanoTime() < end; ) result = Known.spin(result, 1000);
    }

    static void inner(boolean now) throws Exception {
        invalidate(now); // line: inner
    }

    static int optimist(boolean now) throws Exception {
        inner(now);
        return base.size();
    }

    static void deoptimise() throws Exception {
        for (int i = 0; i < 30000; i++) optimist(false);
        optimist(true);
    }

    static void beforeYield() {
        for (int i = 0; i < 30000; i++) result = Known.heavy(result);
    }

    static void afterYield(int depth) {
        if (depth > 0) {
            afterYield(depth - 1);
            return;
        }
        Thread.yield();
        result = Known.light(result);
    }

    static void task() {
        beforeYield();
        for (int i = 0; i < 30000; i++) afterYield(5);
    }

    static void virtual() throws Exception {
        Runnable task = Changes::task;
        for (int i = 0; i < 2; i++)
            ((Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, task)).join();
    }

    public static void main(String[] arguments) throws Exception {
        if (arguments[0].equals("unload")) unload();
        else if (arguments[0].equals("deoptimise")) deoptimise();
        else virtual();
    }
}
