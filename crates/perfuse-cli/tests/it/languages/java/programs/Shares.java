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

    static long round(long x, long turns) {
        x = sixty(x, 6 * turns);
        x = thirty(x, 3 * turns);
        return ten(x, turns);
    }

    /** The shares hold once all three are compiled alike, which the interpreter never does. */
    static void warmUp() throws Exception {
        if (System.getProperty("java.vm.info").contains("interpreted")) return;
        for (int pause = 0; pause < 10; pause++) {
            for (int i = 0; i < 2000; i++) round(i, 3);
            Thread.sleep(20);
        }
    }

    static void await() throws Exception {
        var input = new java.util.concurrent.FutureTask<Integer>(System.in::read);
        new Thread(input).start();
        System.out.println("ready");
        input.get();
    }

    public static void main(String[] args) throws Exception {
        warmUp();
        if (args.length > 1) await();
        var clock = java.lang.management.ManagementFactory.getThreadMXBean();
        long end = clock.getCurrentThreadCpuTime() + 1_000_000 * Long.parseLong(args[0]), x = 1;
        // A round lasts several periods of sampling, so that chance has little say in the shares.
        while (clock.getCurrentThreadCpuTime() < end) x = round(x, 500_000);
        System.out.println(x);
    }
}
