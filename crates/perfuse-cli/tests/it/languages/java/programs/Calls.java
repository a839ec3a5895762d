import java.util.function.IntUnaryOperator;

/** Does little but call, in every way that the JVM has. Each method has one caller. */
public class Calls {
    interface Shape { int area(int x); }
    static class A implements Shape { public int area(int x) { return a(x); } }
    static class B implements Shape { public int area(int x) { return b(x); } }
    static class C implements Shape { public int area(int x) { return c(x); } }
    static final Shape[] SHAPES = {new A(), new B(), new C()};
    static final RuntimeException FAILURE = new RuntimeException();
    static final long[] FROM = new long[300], TO = new long[300];
    static final IntUnaryOperator LAMBDA = x -> x * 7;
    static Object kept;

    static int a(int x) { return x + 1; }
    static int b(int x) { return x + 2; }
    static int c(int x) { return x + 3; }
    static int virtual(int x) { for (int i = 0; i < 30; i++) x += SHAPES[i % 3].area(x); return x; }

    static int many(int a, int b, int c, int d, int e, int f, int g, long h) { return a + b + c + d + e + f + g; }
    static int interpreted(int x) { return many(x, x, x, x, x, x, x, x); }
    static int adapted(int x) { for (int i = 0; i < 5; i++) x += interpreted(x); return x; }

    static int fail(int x) { if (x != 12345) throw FAILURE; return x; }
    static int thrown(int x) { try { return fail(x); } catch (RuntimeException e) { return x + 1; } }

    static int copy(int x) { System.arraycopy(FROM, 0, TO, x & 1, 290); kept = new int[x & 255]; return x; }
    static int lambda(int x) { for (int i = 0; i < 30; i++) x += LAMBDA.applyAsInt(x); return x; }

    static int over(int x) { for (int i = 0; i < 100; i++) x = x * x + i; return x; }
    static int over(long[] x) { int y = 0; for (int i = 0; i < 100; i++) y = y * y + (int) x[i]; return y; }

    static native int down(int x);
    static int up(int x) { for (int i = 0; i < 100; i++) x = x * x + i; return x; }

    static int round(int x) {
        return virtual(x) + adapted(x) + thrown(x) + copy(x) + lambda(x) + over(x) + over(FROM) + down(x);
    }

    public static void main(String[] args) {
        System.load(new java.io.File("libcalls.so").getAbsolutePath());
        var clock = java.lang.management.ManagementFactory.getThreadMXBean();
        int x = 1;
        while (clock.getCurrentThreadCpuTime() < 1_500_000_000L) for (int i = 0; i < 1000; i++) x += round(x);
        System.out.println(x);
    }
}
