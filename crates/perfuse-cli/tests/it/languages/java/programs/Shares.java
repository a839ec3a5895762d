package demo;

/** Spends 60, 30 and 10 percent of its time on three lines. */
public class Shares {
    static long sixty(long x, long turns) {
        for (long i = 0; i < turns; i++) x = x * x + i;
        return x;
    }

    static long thirty(long x, long turns) {
        for (long i = 0; i < turns; i++) x = x * x + i;
        return x;
    }

    static long ten(long x, long turns) {
        for (long i = 0; i < turns; i++) x = x * x + i;
        return x;
    }

    static long round(long x) {
        x = sixty(x, 60_000);
        x = thirty(x, 30_000);
        return ten(x, 10_000);
    }

    static void await() throws Exception {
        System.out.println("ready");
        System.in.read();
    }

    public static void main(String[] args) throws Exception {
        if (args.length > 1) await();
        var clock = java.lang.management.ManagementFactory.getThreadMXBean();
        long end = clock.getCurrentThreadCpuTime() + 1_000_000 * Long.parseLong(args[0]), x = 1;
        while (clock.getCurrentThreadCpuTime() < end) x = round(x);
        System.out.println(x);
    }
}
