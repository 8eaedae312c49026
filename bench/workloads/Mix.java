import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Random;

/** Does a fixed amount of ordinary work. It prints the CPU time of each part. */
public class Mix {
    static final Random random = new Random(1);
    static volatile Object kept;

    static void hashing() {
        HashMap<Integer, Integer> counts = new HashMap<>();
        for (int i = 0; i < 10000; i++) counts.merge(random.nextInt(2000), 1, Integer::sum);
        kept = counts;
    }

    static void sorting() {
        int[] numbers = random.ints(3000).toArray();
        Arrays.sort(numbers);
        kept = numbers;
    }

    static void formatting() {
        for (int i = 0; i < 300; i++) kept = String.format("%d of %s", i, "many");
    }

    public static void main(String[] arguments) {
        ThreadMXBean threads = ManagementFactory.getThreadMXBean();
        Runnable[] parts = {Mix::hashing, Mix::sorting, Mix::formatting};
        long[] times = new long[parts.length];
        for (int round = 0; round < Integer.parseInt(arguments[0]) * parts.length; round++) {
            long before = threads.getCurrentThreadCpuTime();
            parts[round % parts.length].run();
            times[round % parts.length] += threads.getCurrentThreadCpuTime() - before;
        }
        for (long time : times) System.out.println(time);
    }
}
