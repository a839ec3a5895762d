/** Spins beneath a compiled frame that the loading of a class has invalidated. */
public class Deoptimized {
    static class Base { long value() { return 1; } }
    static class Late extends Base { long value() { return 2; } }
    static Base base = new Base();

    static long spin(long x) {
        for (long i = 0; i < 300_000_000; i++) x = x * x + i;
        return x;
    }

    static long inner(boolean last) {
        if (!last) return 0;
        try {
            base = (Base) Class.forName("Deoptimized$Late").getDeclaredConstructor().newInstance();
        } catch (ReflectiveOperationException e) {
            throw new RuntimeException(e);
        }
        return spin(1);
    }

    static long inlined(boolean last) { return inner(last) + base.value(); }
    static long outer(boolean last) { return inlined(last) + 1; }

    public static void main(String[] args) {
        for (int i = 0; i < 100_000; i++) outer(false);
        System.out.println(outer(true));
    }
}
