/** Forks copies of the JVM that fill its structures with garbage. Usage: Vandal COUNT LIBRARY. */
public class Vandal {
    static native void ruinCopies(int count);

    static void inlined(int count) {
        ruinCopies(count);
    }

    static void compiled(int count) {
        inlined(count);
    }

    public static void main(String[] arguments) {
        System.load(arguments[1]);
        for (int i = 0; i < 20000; i++) compiled(0);
        compiled(Integer.parseInt(arguments[0]));
    }
}
