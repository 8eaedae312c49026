/** Prints the share of its time that was taken from this thread, under 30 Java frames. */
public class Gaps {
    static final long SHORTEST_GAP = 500, LONGEST_GAP = 20_000_000, WATCH = 500_000_000;

    static double watchClock() {
        long taken = 0;
        for (long last = System.nanoTime(), end = last + WATCH, now; last < end; last = now) {
            now = System.nanoTime();
            taken += now - last > SHORTEST_GAP && now - last < LONGEST_GAP ? now - last : 0;
        }
        return (double) taken / WATCH;
    }

    static double descend(int depth) {
        return depth > 0 ? descend(depth - 1) : watchClock();
    }

    public static void main(String[] arguments) {
        descend(30); // The compilers finish meanwhile.
        System.out.println(descend(30));
    }
}
