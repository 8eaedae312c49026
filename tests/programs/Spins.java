public class Spins {
    static long javaLeaf(int n) {
        return n < 2 ? n : javaLeaf(n - 1) + javaLeaf(n - 2);
    }

    public static void main(String[] arguments) {
        long sum = 0;
        System.out.println("ready");
        for (long end = System.nanoTime() + 1_500_000_000L; arguments.length > 0 || System.nanoTime() < end;) {
            sum += javaLeaf(22);
        }
        System.exit(sum == 1 ? 1 : 0);
    }
}
