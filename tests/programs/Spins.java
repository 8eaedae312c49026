import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

public class Spins {
    static long javaLeaf(int n) {
        return n < 2 ? n : javaLeaf(n - 1) + javaLeaf(n - 2);
    }

    public static void main(String[] arguments) {
        long sum = 0;
        ThreadMXBean threads = ManagementFactory.getThreadMXBean();
        long end = threads.getCurrentThreadCpuTime() + 1_500_000_000L;
        System.out.println("ready");
        while (arguments.length > 0 || threads.getCurrentThreadCpuTime() < end) {
            sum += javaLeaf(22);
        }
        System.exit(sum == 1 ? 1 : 0);
    }
}
